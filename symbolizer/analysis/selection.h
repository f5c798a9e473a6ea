// Narrows a profile to some of its samples.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

struct Selection {
  std::vector<std::string> focus;   // A stack must have a frame that matches one of these Patterns,
  std::vector<std::string> ignore;  // and none that matches one of these.
  std::optional<std::uint64_t> from;
  std::optional<std::uint64_t> to;
};

// Drops the other samples. Returns the patterns that match no function.
std::vector<std::string> select(Profile& profile, const Selection& selection);

// Drops the stacks that no sample has, with the names that only they had.
void drop_unsampled(Profile& profile);

}  // namespace ocs
