// The score interval of a sum of sampled weights. Unlike the normal approximation, it holds for a
// few samples, and for none.
#pragma once

#include <cmath>

namespace ocs {

// Returns how far the true sum may be above its estimate, at `z` standard deviations. The interval
// reaches less far below. `weight` is that of a typical sample.
[[nodiscard]] inline double score_margin(double variance, double weight, double z) {
  return z * z * weight / 2 + z * std::sqrt(variance + z * z * weight * weight / 4);
}

}  // namespace ocs
