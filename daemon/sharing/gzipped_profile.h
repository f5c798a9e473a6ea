#pragma once

#include <string>

#include "symbolizer/profile/profile.h"

namespace ocs {

constexpr const char* kProfilerSite = "https://profiler.firefox.com";

// As the site and its store take it.
[[nodiscard]] std::string gzipped_profile(const Profile& profile);

}  // namespace ocs
