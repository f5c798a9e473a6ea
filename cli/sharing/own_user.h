// The identity and the state directory of the user who uploads or pushes profiles.
#pragma once

#include <filesystem>

#include "symbolizer/analysis/scrub.h"

namespace ocs {

[[nodiscard]] Identity own_identity();

// Creates the private directory $XDG_STATE_HOME/ocsampled/`name`, for state that outlasts the run.
[[nodiscard]] std::filesystem::path make_state_directory(const char* name);

}  // namespace ocs
