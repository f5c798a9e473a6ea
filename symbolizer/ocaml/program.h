// Recognises OCaml code in an ELF file, with or without symbols.
#pragma once

#include <vector>

#include "symbolizer/elf/symbols.h"
#include "symbolizer/ocaml/frame_table.h"

namespace ocs::ocaml {

enum class Kind : std::uint8_t { kOther, kBytecode, kNative };

struct Program {
  Kind kind = Kind::kOther;
  std::vector<Address> frame_tables;
};

// Tells native OCaml from bytecode and other files, and finds the frame tables. The file's
// relocations must have been applied to `data`.
[[nodiscard]] Program recognise(const ElfFile& elf, const Symbols& symbols, const DataImage& data);

// Parses the frame tables in the format of `release`. If that is null, the format is inferred from
// the tables, and if they do not show it, they give no lines. Throws if no known format fits.
[[nodiscard]] FrameTables read_frame_tables(const ElfFile& elf, const DataImage& data,
                                            const Program& program, const Release* release);

}  // namespace ocs::ocaml
