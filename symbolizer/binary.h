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
struct Outline {
  ocaml::Kind kind = ocaml::Kind::kOther;
  std::string ocaml_version;
  std::string build_id;
  ocaml::RuntimeSymbols runtime;
  std::vector<Segment> segments;
  AddressRange code;
  std::vector<std::uint32_t> unwind_table;  // Its address 0 is code.start.
  std::string warning;                      // Why the frame tables are not used.
  std::uint64_t name_bytes = 0;             // The memory of the rest of its Binary.

  // The address of the byte at a file offset that is mapped as code.
  [[nodiscard]] std::optional<Address> address_of(std::uint64_t offset, std::uint64_t size) const;
};

// With what naming needs, held in memory, as the file may be rewritten before the recording ends.
struct Binary : Outline {
  Address entry = 0;
  std::vector<AddressRange> functions;
  Symbols symbols;
  ocaml::FrameTables frame_tables;
  DataImage data;  // Empty without frame tables.
};

// These throw an Error whose message says what is wrong with "it", the file.
[[nodiscard]] ocaml::Kind classify_binary(int fd);
[[nodiscard]] Binary load_binary(int fd);

}  // namespace ocs
