// Prints the call tree in at most `limit` rows. A limit of 0 prints the whole tree.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "symbolizer/model/profile.h"

namespace ocs {

constexpr std::size_t kDefaultTreeRows = 40;

void print_tree(const Profile& profile, Measure measure, std::size_t limit, bool inverted);
// Returns the heaviest calls of the call tree as a JSON list in preorder, with their depths.
[[nodiscard]] nlohmann::json json_of_tree(const Profile& profile, Measure measure,
                                          std::size_t limit);

}  // namespace ocs
