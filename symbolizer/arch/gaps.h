// What each processor's fill_gaps needs.
#pragma once

#include "symbolizer/unwind/cfi.h"

namespace ocs::arch {

[[nodiscard]] bool is_runnable(const ElfFile& elf);

// Adds the sorted runs of traced code as functions, less what the CFI has as a function.
void add_functions(std::vector<AddressRange> runs, Cfi& cfi);

}  // namespace ocs::arch
