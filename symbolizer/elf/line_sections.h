// libdw reads and inflates every debug section as it opens a file, which for the C library took
// longer than all else in naming. So it is given a file with only the sections that lines need.
#pragma once

#include "symbolizer/elf/elf_file.h"

namespace ocs {

// Returns an ELF file, in which no section is compressed with zlib.
[[nodiscard]] std::vector<std::byte> extract_line_sections(const ElfFile& elf);

}  // namespace ocs
