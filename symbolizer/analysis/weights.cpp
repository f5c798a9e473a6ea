#include "symbolizer/analysis/weights.h"

#include <cmath>
#include <unordered_map>

#include "symbolizer/base/quantities.h"

namespace ocs {

static StackId site_in(const Profile& profile, SeriesId series, StackId stack) {
  if (!kSeries[series].skips_runtime) return stack;
  for (auto node = profile.stacks[stack];
       node.parent != kNone<StackId> && profile.frames[node.key].category == Category::kRuntime;
       node = profile.stacks[stack])
    stack = node.parent;
  return stack;
}

// Returns the weight of the samples that a profile without times has summed, or 0 if it is unknown.
// Sums with fractions were scaled up to integers, which must not make them seem more precise.
static std::uint64_t summed_sample_weight(const Profile& profile, Measure measure) {
  if (profile.has_times()) return 0;
  if (!measure.is_time()) return profile.sampling.sample_bytes;
  const std::uint64_t length =
      profile.is_rate_assumed() ? kFoldedIntervalNs : profile.summed_sample_ns;
  return measure.is_cpu_time()
             ? std::max<std::uint64_t>(length / std::max<std::uint64_t>(profile.interval_ns, 1), 1)
             : length;
}

StackId site_of(const Profile& profile, Measure measure, StackId stack) {
  return site_in(profile, measure.series, stack);
}

std::vector<bool> sampled_stacks(const Profile& profile) {
  std::vector<bool> sampled(profile.stacks.size());
  for (const Track& track : profile.tracks) {
    for (const SeriesId id : kSeriesIds) {
      for (const Sample& sample : track.series[id]) {
        sampled[index_of(sample.stack)] = true;
        sampled[index_of(site_in(profile, id, sample.stack))] = true;
      }
    }
  }
  return sampled;
}

StackWeights weigh(const Profile& profile, Measure measure) {
  StackWeights weights;
  const std::vector<bool> sampled = sampled_stacks(profile);
  for (const StackId stack : profile.stacks.ids()) {
    if (sampled[index_of(stack)]) weights.add(stack, {});
  }
  const std::uint64_t cluster_ns = kSeries[measure.series].cluster_ns;
  // The start time and the weight of each stack's latest cluster of samples. Samples within
  // `cluster_ns` may have one cause, so a cluster adds to the variance as one event.
  std::unordered_map<StackId, std::pair<std::uint64_t, double>> clusters;
  const auto summed_weight = static_cast<double>(summed_sample_weight(profile, measure));

  for (const Track& track : profile.tracks) {
    for_each_sample(profile, track, measure, [&](const Sample& sample) {
      // A sample is one Poisson event, so its variance is its weight squared. In a profile without
      // times, a sample is the sum of many events of weight `summed_weight`.
      const auto weight = static_cast<double>(sample.weight);
      const StackId site = site_of(profile, measure, sample.stack);
      if (cluster_ns == 0 || summed_weight != 0) {
        const double variance = weight * (summed_weight == 0 ? weight : summed_weight);
        weights[site] += {sample.weight, kSeries[measure.series].is_snapshot ? 0 : variance};
        return;
      }
      if ((sample.labels & kCounted) != 0) {
        weights[site].sum += sample.weight;
        return;
      }
      auto& [start, before] = clusters[site];
      if (sample.time - start > cluster_ns) std::tie(start, before) = std::pair(sample.time, 0.0);
      weights[site] += {sample.weight, weight * (2 * before + weight)};
      before += weight;
    });
  }
  return weights;
}

Measure default_measure(const Profile& profile) {
  const auto* found = std::ranges::find_if(kMeasures, [&](const Measure& each) {
    return (kSeries[each.series].is_snapshot || !profile.has_times()) &&
           profile.has_samples(each.series);
  });
  return found == kMeasures.end() ? kMeasures.front() : *found;
}

Weight total_of(const StackWeights& weights) {
  Weight total;
  for (const auto& [stack, weight] : weights) total += weight;
  return total;
}

std::uint64_t weight_under(const Profile& profile, const StackWeights& weights,
                           std::string_view prefix) {
  const auto marked = fold_stacks(profile, 0, [&](int above, FrameId frame) {
    const std::string& name = profile.functions[profile.frames[frame].function].name;
    return above | static_cast<int>(name.starts_with(prefix));
  });
  std::uint64_t sum = 0;
  for (const auto& [stack, weight] : weights) sum += marked[stack] != 0 ? weight.sum : 0;
  return sum;
}

std::string show_amount(double amount, Measure measure) {
  if (measure.unit() == Unit::kBlocks) return std::to_string(std::llround(amount));
  return measure.is_time() ? show_milliseconds(amount) : show_bytes(amount);
}

double unit_of(const Profile& profile, Measure measure) {
  if (!measure.is_time()) return 1;
  return static_cast<double>(measure.is_cpu_time() ? profile.interval_ns : 1) / 1e6;
}

}  // namespace ocs
