// Sums the samples of a measure for each stack.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs {

struct Weight {
  std::uint64_t sum = 0;
  double variance = 0;  // The sum would vary this much if the program were sampled again.

  Weight& operator+=(const Weight& other) {
    sum += other.sum;
    variance += other.variance;
    return *this;
  }
};

using StackWeights = Table<StackId, Weight>;

template <typename Visit>
void for_each_sample(const Profile& profile, const Track& track, Measure measure, Visit visit) {
  for (Sample sample :
       measure.adds_cpu_time ? track.series[kCpuTime.series] : std::span<const Sample>()) {
    sample.weight = saturating_product(sample.weight, profile.interval_ns);
    visit(sample);
  }
  for (const Sample& sample : track.series[measure.series]) {
    if ((sample.labels & (measure.with | measure.without)) == measure.with) visit(sample);
  }
}

// Returns what to show if the user has not chosen.
[[nodiscard]] Measure default_measure(const Profile& profile);

// The stack that a sample counts for.
[[nodiscard]] StackId site_of(const Profile& profile, Measure measure, StackId stack);

// The weight of the samples that count for each stack.
[[nodiscard]] StackWeights weigh(const Profile& profile, Measure measure);
[[nodiscard]] Weight total_of(const StackWeights& weights);

// Returns what a weight of 1 is in milliseconds or bytes.
[[nodiscard]] double unit_of(const Profile& profile, Measure measure);
// Formats an amount of those.
[[nodiscard]] std::string show_amount(double amount, Measure measure);

}  // namespace ocs
