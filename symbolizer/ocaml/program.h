// Recognises OCaml code in an ELF file, with or without symbols.
#pragma once

#include <string>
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

// Parses the tables in whichever format they have. Throws if that is none that we know.
[[nodiscard]] FrameTables read_frame_tables(const ElfFile& elf, const Symbols& symbols,
                                            const DataImage& data, const Program& program);

// The value of Sys.ocaml_version, or empty if the symbols do not lead to it.
[[nodiscard]] std::string find_version(const Symbols& symbols, const DataImage& data);

}  // namespace ocs::ocaml
