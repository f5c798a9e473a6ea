// Rules for code that has no usable CFI: the entry point, PLT stubs, the C runtime's start-up
// functions, hand-written assembly such as GMP's, and nearly all of musl. Short programs spend much
// of their time taking page faults in the first three.
#pragma once

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs {

// Adds the rules that the code itself proves, and the functions that they are for.
void fill_gaps(const ElfFile& elf, CodeImage& code, const DataImage& data, const Symbols& symbols,
               Cfi& cfi);

}  // namespace ocs
