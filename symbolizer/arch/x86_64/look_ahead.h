// Derives an instruction's rule from where the code is going, for code that has just switched
// stacks and cannot be traced from where it came. Runs it symbolically until it returns, leaves
// `code_range` by a tail call, or meets an instruction that `traced` knows.
#pragma once

#include <optional>

#include "symbolizer/arch/x86_64/tracer.h"

namespace ocs::x86 {

[[nodiscard]] std::optional<Rule> look_ahead(CodeImage& code, Address start,
                                             AddressRange code_range, const Tracer& traced);

}  // namespace ocs::x86
