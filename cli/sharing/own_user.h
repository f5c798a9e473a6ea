// What sharing needs to know of the user who runs it.
#pragma once

#include <filesystem>

#include "symbolizer/analysis/scrub.h"

namespace ocs {

[[nodiscard]] Identity own_identity();

// Makes a private directory of that name for what must outlast the run, under $XDG_STATE_HOME.
[[nodiscard]] std::filesystem::path make_state_directory(const char* name);

}  // namespace ocs
