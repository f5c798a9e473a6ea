// Translates a CFI row into the stack walker's unwind rule, or into kNoRule if none can express it.
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/unwind/rule.h"

namespace ocs {

[[nodiscard]] Rule translate_row(Dwarf_Frame* row);

}  // namespace ocs
