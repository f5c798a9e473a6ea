// Prints the longest turns of a profile's event loops.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "symbolizer/model/profile.h"

namespace ocs {

// A `limit` of 0 lists all the stalls.
void print_stalls(const Profile& profile, std::size_t limit);
[[nodiscard]] nlohmann::json json_of_stalls(const Profile& profile, std::size_t limit);

}  // namespace ocs
