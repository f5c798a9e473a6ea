// Derives an instruction's unwind rule from the code after it, for code that has just switched
// stacks and so cannot be analysed from its entry. The code is executed symbolically until it
// returns, leaves `code_range` by a tail call, or meets an instruction that `analyser` knows.
#pragma once

#include <optional>

#include "symbolizer/arch/x86_64/frame_analyser.h"

namespace ocs::x86 {

[[nodiscard]] std::optional<Rule> look_ahead(CodeImage& code, Address start,
                                             AddressRange code_range,
                                             const FrameAnalyser& analyser);

}  // namespace ocs::x86
