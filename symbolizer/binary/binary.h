// One executable or library, read once: its unwind table, and all that naming its code will need.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/ocaml/program.h"
#include "symbolizer/ocaml/runtime.h"

namespace ocs {

// What sampling needs to know of a file.
struct UnwindInfo {
  ocaml::Kind kind = ocaml::Kind::kOther;
  std::string ocaml_version;
  std::string build_id;
  DebugLink debug_link;
  ocaml::RuntimeSymbols runtime;
  std::vector<Segment> segments;
  AddressRange code;
  std::vector<std::uint32_t> unwind_table;  // Its address 0 is code.start.
  std::string warning;                      // It says why the frame tables are not used.
  std::uint64_t name_bytes = 0;             // The rest of its Binary takes this much memory.

  // The address of the byte at a file offset that is mapped as code.
  [[nodiscard]] std::optional<Address> address_of(std::uint64_t offset, std::uint64_t size) const;
};

// This adds what naming needs. It is in memory, as the file may be rewritten during the recording.
struct Binary : UnwindInfo {
  Address entry = 0;
  std::vector<AddressRange> functions;
  Symbols symbols;
  ocaml::FrameTables frame_tables;
  DataImage data;  // It is empty if there are no frame tables.
};

// These throw an Error whose message says what is wrong with "it", the file.
[[nodiscard]] ocaml::Kind classify_binary(int fd);
[[nodiscard]] Binary load_binary(const ElfFile& elf);
// Loads only what naming needs, given what load_binary has found in the same file. It decodes no
// code.
[[nodiscard]] Binary load_names(int fd, std::vector<AddressRange> functions, bool has_frame_tables);

}  // namespace ocs
