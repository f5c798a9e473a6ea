// Lists the longest GC pauses. A limit of 0 lists them all.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "symbolizer/model/profile.h"

namespace ocs {

void print_pauses(const Profile& profile, std::size_t limit);
[[nodiscard]] nlohmann::json json_of_pauses(const Profile& profile, std::size_t limit);

}  // namespace ocs
