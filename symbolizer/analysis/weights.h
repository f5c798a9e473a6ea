// Sums the sample weights of one measure, such as CPU time or allocated bytes, for each stack.
#pragma once

#include "symbolizer/model/depth_first.h"
#include "symbolizer/model/profile.h"

namespace ocs {

struct Weight {
  std::uint64_t sum = 0;
  double variance = 0;  // The sampling variance of `sum`.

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

// Returns the measure to show if the user has not chosen one with --weight.
[[nodiscard]] Measure default_measure(const Profile& profile);

// Returns the stack that a sample is attributed to. For an allocation, that is its stack without
// the runtime's frames at the leaf.
[[nodiscard]] StackId site_of(const Profile& profile, Measure measure, StackId stack);

// Marks the stacks that samples have or are attributed to. In a large profile, the stacks that are
// only prefixes of those are tens of times as many.
[[nodiscard]] std::vector<bool> sampled_stacks(const Profile& profile);

// Returns, for each sampled stack, the fold of `step(value, frame)` over its frames from the root.
template <typename Value, typename Step>
[[nodiscard]] SparseTable<StackId, Value> fold_stacks(const Profile& profile, Value start,
                                                      Step step) {
  return fold_paths(profile.stacks, sampled_stacks(profile), start, step);
}

// Visits the call tree depth first. `leave` gets the total weight of each stack's subtree.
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

// Returns the weight of the samples that are attributed to each sampled stack, with its variance.
[[nodiscard]] StackWeights weigh(const Profile& profile, Measure measure);
[[nodiscard]] Weight total_of(const StackWeights& weights);
// Returns the weight of the stacks that have a frame whose name starts with `prefix`.
[[nodiscard]] std::uint64_t weight_under(const Profile& profile, const StackWeights& weights,
                                         std::string_view prefix);

// Returns how many milliseconds or bytes a sample weight of 1 stands for.
[[nodiscard]] double unit_of(const Profile& profile, Measure measure);
// Formats an amount in milliseconds, bytes or blocks, whichever the measure uses.
[[nodiscard]] std::string show_amount(double amount, Measure measure);

}  // namespace ocs
