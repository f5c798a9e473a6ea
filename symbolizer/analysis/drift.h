// Says how much of the difference between two recordings the machine's speed accounts for.
#pragma once

#include <optional>

#include "symbolizer/model/profile.h"

namespace ocs {

// How many times as long the machine took for the same work. The truth is within a factor of
// `tolerance` of `expected`.
struct Drift {
  double expected = 1;
  double tolerance = 1;
};

// Returns nothing unless both profiles have the machine's speed.
[[nodiscard]] std::optional<Drift> measure_drift(const Profile& old, const Profile& current);

}  // namespace ocs
