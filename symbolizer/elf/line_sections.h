// libdw reads and inflates every debug section as it opens a file, which for libc takes longer than
// the rest of symbolisation. So libdw gets a copy with only the sections that line look-ups need.
#pragma once

#include "symbolizer/elf/elf_file.h"

namespace ocs {

// Returns an in-memory ELF file with only the sections `names`, none compressed with zlib.
[[nodiscard]] std::vector<std::byte> extract_sections(const ElfFile& elf,
                                                      std::initializer_list<const char*> names);

}  // namespace ocs
