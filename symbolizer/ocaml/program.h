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

// `data` is relocated.
[[nodiscard]] Program recognise(const ElfFile& elf, const Symbols& symbols, const DataImage& data);

// Parses the tables in the release's format. Without a release, the tables themselves must show
// their format, or else they give no lines. Throws if the format is none that we know.
[[nodiscard]] FrameTables read_frame_tables(const ElfFile& elf, const DataImage& data,
                                            const Program& program, const Release* release);

}  // namespace ocs::ocaml
