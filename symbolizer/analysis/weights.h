#pragma once

#include "symbolizer/profile/profile.h"

namespace ocs {

// Intervals of CPU time, or estimated bytes.
enum class Measure { kTime, kAllocated, kPromoted, kAllocatedYoung };

struct Weight {
  std::uint64_t sum = 0;
  double variance = 0;  // Of the sum, had the program been sampled again.

  Weight& operator+=(const Weight& other) {
    sum += other.sum;
    variance += other.variance;
    return *this;
  }
};

using StackWeights = Table<StackId, Weight>;

template <typename Visit>
void for_each_sample(const Track& track, Measure measure, Visit visit) {
  for (const Sample& sample : measure == Measure::kTime ? track.samples : track.allocations) {
    if (measure == Measure::kPromoted && !sample.promoted) continue;
    if (measure != Measure::kAllocatedYoung || !sample.in_major_heap) visit(sample);
  }
}

// The stack that an allocation counts for: what the runtime allocates is the code's that asked it
// to.
[[nodiscard]] StackId allocation_site(const Profile& profile, StackId stack);

// The samples that end at each stack, and the allocations that count for it.
[[nodiscard]] StackWeights weigh(const Profile& profile, Measure measure);
[[nodiscard]] Weight total_of(const StackWeights& weights);

// What a weight of 1 comes to: milliseconds, or bytes.
[[nodiscard]] double unit_of(const Profile& profile, Measure measure);

}  // namespace ocs
