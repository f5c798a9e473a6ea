// Symbolises a program's code without running it, so that tests of frame names need no sampling.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs::capture {

// Returns a profile with a one-frame sample at each OCaml call site of the ELF file `path`, and at
// every 4th byte of its code.
[[nodiscard]] Profile name_code(const std::string& path);

}  // namespace ocs::capture
