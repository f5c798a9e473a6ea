// Sums the samples of a measure for each stack.
#pragma once

#include "symbolizer/model/depth_first.h"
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

using StackWeights = SparseTable<StackId, Weight>;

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

// Marks the stacks that samples have or count for. A large profile has tens of others for each.
[[nodiscard]] std::vector<bool> sampled_stacks(const Profile& profile);

// For each sampled stack, the result of `step(value, frame)` over its frames from the root.
template <typename Value, typename Step>
[[nodiscard]] SparseTable<StackId, Value> fold_stacks(const Profile& profile, Value start,
                                                      Step step) {
  return fold_paths(profile.stacks, sampled_stacks(profile), start, step);
}

// Visits the stacks depth first. `leave` gets the weight of a stack and of all those under it.
template <typename Enter, typename Leave>
void for_each_subtree(const Profile& profile, const StackWeights& weights, Enter enter,
                      Leave leave) {
  std::vector<Weight> sums(1);
  depth_first(
      profile.stacks,
      [&](StackId stack) {
        enter(stack);
        sums.push_back(weights.value_or(stack, {}));
      },
      [&](StackId stack) {
        const Weight subtree = sums.back();
        sums.pop_back();
        sums.back() += subtree;
        leave(stack, subtree);
      });
}

// The weight of the samples that count for each sampled stack.
[[nodiscard]] StackWeights weigh(const Profile& profile, Measure measure);
[[nodiscard]] Weight total_of(const StackWeights& weights);

// Returns what a weight of 1 is in milliseconds or bytes.
[[nodiscard]] double unit_of(const Profile& profile, Measure measure);
// Formats an amount of those.
[[nodiscard]] std::string show_amount(double amount, Measure measure);

}  // namespace ocs
