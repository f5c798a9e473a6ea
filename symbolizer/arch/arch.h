// All that the symbolizer learns from machine code. The folder of each processor implements it.
#pragma once

#include <vector>

#include "symbolizer/elf/image.h"
#include "symbolizer/elf/symbols.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs::arch {

// The OCaml compiler's CFI is wrong in a few places. The two repairs derive the right rules from
// the code, so they need no symbols and do not depend on the version.
//
// This one is for compiled functions: out-of-line stubs, raises, and the epilogues of frame-pointer
// builds.
[[nodiscard]] std::vector<Patch> repair_functions(CodeImage& code, const Cfi& cfi);

// This one is for the runtime's assembly, which lies around `landmark`: raises, callbacks and stack
// switches.
[[nodiscard]] std::vector<Patch> repair_runtime(CodeImage& code, const Cfi& cfi, Address landmark,
                                                AddressRange compiled_code);

// Adds the rules that the code itself proves, with their functions, where there is no usable CFI:
// the entry point, PLT stubs, hand-written assembly such as GMP's, and nearly all of musl.
void fill_gaps(const ElfFile& elf, CodeImage& code, const DataImage& data, const Symbols& symbols,
               Cfi& cfi);

// Whether the function stores a header with this tag into a new block.
[[nodiscard]] bool allocates_tag(CodeImage& code, AddressRange function, std::int64_t tag);
// Where the code at `address` goes on: the target if it is a jump, and else the address itself.
[[nodiscard]] std::optional<Address> follow_jump(CodeImage& code, Address address);
// Whether a sample at `address` is in a spin loop.
[[nodiscard]] bool is_spinning(CodeImage& code, Address address);

}  // namespace ocs::arch
