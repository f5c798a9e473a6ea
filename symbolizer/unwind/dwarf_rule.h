#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/unwind/rule.h"

namespace ocs {

// The walker's form of a CFI row, or kNoRule if it has none.
[[nodiscard]] Rule translate_row(Dwarf_Frame* row);

}  // namespace ocs
