// The OCaml compiler's CFI is wrong in a few places. These derive the right rules from the code, so
// they need no symbols and do not depend on the version.
#pragma once

#include <vector>

#include "symbolizer/elf/image.h"
#include "symbolizer/ocaml/frame_table.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs::ocaml {

// For compiled functions: out-of-line stubs, raises, and the epilogues of frame-pointer builds.
[[nodiscard]] std::vector<Patch> repair_functions(CodeImage& code, const Cfi& cfi);

// For the runtime's assembly, which lies around `landmark`: raises, callbacks and stack switches.
[[nodiscard]] std::vector<Patch> repair_runtime(CodeImage& code, const Cfi& cfi, Address landmark,
                                                AddressRange compiled_code);

}  // namespace ocs::ocaml
