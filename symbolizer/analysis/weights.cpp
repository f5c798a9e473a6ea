#include "symbolizer/analysis/weights.h"

#include <unordered_map>

namespace ocs {

StackId allocation_site(const Profile& profile, StackId stack) {
  for (auto node = profile.stacks.nodes()[stack];
       node.parent != kNone<StackId> && profile.frames[node.key].category == Category::kRuntime;
       node = profile.stacks.nodes()[stack])
    stack = node.parent;
  return stack;
}

StackWeights weigh(const Profile& profile, Measure measure) {
  StackWeights weights(profile.stacks.nodes().size(), {});
  // Allocations this close together may be hits of one watchpoint, and vary as one.
  constexpr std::uint64_t kClusterNs = 5'000'000;
  std::unordered_map<StackId, std::pair<std::uint64_t, double>>
      clusters;  // Their start and weight.
  // Fractional folded counts were scaled up, which must not make them seem more precise.
  const auto count_weight = static_cast<double>(std::max<std::uint64_t>(
      kFoldedIntervalNs / std::max<std::uint64_t>(profile.interval_ns, 1), 1));

  for (const Track& track : profile.tracks) {
    for_each_sample(track, measure, [&](const Sample& sample) {
      // A sample is one Poisson event. Without times, it is the sum of many plain ones.
      const auto weight = static_cast<double>(sample.weight);
      if (measure == Measure::kTime) {
        weights[sample.stack] +=
            {sample.weight, weight * (profile.has_times() ? weight : count_weight)};
        return;
      }
      const StackId site = allocation_site(profile, sample.stack);
      auto& [start, before] = clusters[site];
      if (sample.time - start > kClusterNs) std::tie(start, before) = std::pair(sample.time, 0.0);
      weights[site] += {sample.weight, weight * (2 * before + weight)};
      before += weight;
    });
  }
  return weights;
}

Weight total_of(const StackWeights& weights) {
  Weight total;
  for (const Weight& weight : weights) total += weight;
  return total;
}

double unit_of(const Profile& profile, Measure measure) {
  return measure == Measure::kTime ? static_cast<double>(profile.interval_ns) / 1e6 : 1;
}

}  // namespace ocs
