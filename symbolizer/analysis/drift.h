// Estimates how much of the difference between two recordings is due to the machine's speed.
#pragma once

#include <optional>

#include "symbolizer/model/profile.h"

namespace ocs {

// Drift is how many times as long the machine took for the same work in the newer recording. The
// true ratio is within a factor of `tolerance` of `expected`.
struct Drift {
  double expected = 1;
  double tolerance = 1;
};

// Returns the drift between two profiles, or nothing unless both have the speed probe's results.
[[nodiscard]] std::optional<Drift> measure_drift(const Profile& old, const Profile& current);

}  // namespace ocs
