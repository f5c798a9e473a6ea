// Shows the call tree in a given number of rows, or with a limit of 0 in as many as it has.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "symbolizer/model/profile.h"

namespace ocs {

constexpr std::size_t kDefaultTreeRows = 40;

void print_tree(const Profile& profile, Measure measure, std::size_t limit, bool inverted);
// Returns the largest calls, each before its callees and with its depth.
[[nodiscard]] nlohmann::json json_of_tree(const Profile& profile, Measure measure,
                                          std::size_t limit);

}  // namespace ocs
