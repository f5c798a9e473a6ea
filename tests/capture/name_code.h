// Names a program's code without running it, so that tests of names need no samples.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs::capture {

// Returns a profile with a one-frame sample at each call site of the file, and at every 4th byte of
// its code.
[[nodiscard]] Profile name_code(const std::string& path);

}  // namespace ocs::capture
