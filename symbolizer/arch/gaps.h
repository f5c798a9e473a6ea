// Helpers that the x86-64 and arm64 versions of `fill_gaps` share.
#pragma once

#include "symbolizer/unwind/cfi.h"

namespace ocs::arch {

[[nodiscard]] bool is_runnable(const ElfFile& elf);

// Adds the sorted address ranges `runs` to `cfi.functions`, trimmed so that no two overlap.
void add_functions(std::vector<AddressRange> runs, Cfi& cfi);

}  // namespace ocs::arch
