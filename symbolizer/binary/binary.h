// Loads an executable or library once, into its unwind table and all that symbolisation will need.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/ocaml/program.h"
#include "symbolizer/ocaml/runtime.h"

namespace ocs {

// The facts about an ELF file that sampling needs before any frame is symbolised.
struct UnwindInfo {
  ocaml::Kind kind = ocaml::Kind::kOther;
  std::string ocaml_version;
  std::string build_id;
  DebugLink debug_link;
  ocaml::RuntimeSymbols runtime;
  std::vector<Segment> segments;
  AddressRange code;
  SharedArray<std::uint32_t> unwind_table;  // Address 0 of `unwind_table` is `code.start`.
  std::string warning;                      // `warning` says why the frame tables are unused.
  std::uint16_t poller = 0;                 // `poller` is as in ocs_space.
  // `name_bytes` is the memory taken by the symbolisation data that `Binary` adds.
  std::uint64_t name_bytes = 0;

  // Returns the link-time address for `size` bytes of executable mapping at the file offset
  // `offset`.
  [[nodiscard]] std::optional<Address> address_of(std::uint64_t offset, std::uint64_t size) const;
};

// `Binary` adds the data for symbolisation, which is kept in memory as the file may be rewritten
// during the recording.
struct Binary : UnwindInfo {
  Address entry = 0;
  SharedArray<AddressRange> functions;
  Symbols symbols;
  ocaml::FrameTables frame_tables;
  DataImage data;  // `data` is empty if the file has no frame tables.
  bool uses_lwt = false;
};

// The loading functions throw an `Error` whose message calls the file "it", for the caller to name.
[[nodiscard]] ocaml::Kind classify_binary(int fd);
[[nodiscard]] Binary load_binary(const ElfFile& elf);
// Loads only the data for symbolisation, without decoding any code or CFI. So `functions` is empty.
[[nodiscard]] Binary load_names(int fd);

}  // namespace ocs
