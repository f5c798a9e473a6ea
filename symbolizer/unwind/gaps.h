#pragma once

#include <vector>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs {

// Rules for code that has no usable CFI: the entry point, PLT stubs, the C runtime's start-up
// functions, the end of glibc's clone, and hand-written assembly such as GMP's. Short programs
// spend much of their time taking page faults in the first three.
[[nodiscard]] std::vector<Patch> trace_gaps(const ElfFile& elf, CodeImage& code,
                                            const DataImage& data, const Symbols& symbols,
                                            const Rows& rows);

}  // namespace ocs
