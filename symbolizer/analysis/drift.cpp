#include "symbolizer/analysis/drift.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "symbolizer/analysis/weights.h"

namespace ocs {
namespace {

// The drift model's constants were fitted to repeated runs of coqc, ocamlopt and small programs on
// two shared machines. docs/regressions.md has the method.
constexpr double kSharingExponent = 0.9;
constexpr double kCacheExponent = 0.2;
constexpr double kErrorPerUnsteadiness = 0.9;
constexpr double kLeastError = 0.02;
// The drift's margin is capped, as on a very unsteady machine a larger one would hide regressions.
constexpr double kMostError = 0.18;

// Returns the share of the CPU time that is in tight loops of OCaml code. Such loops fit in the
// core's caches and predictors, so other work on the machine hardly slows them.
double tight_loop_share(const Profile& profile) {
  constexpr double kHotShare = 0.01;
  constexpr double kFewestSamples = 5;
  std::map<FrameId, double> by_instruction;
  double total = 0;
  for (const auto& [stack, weight] : weigh(profile, kCpuTime)) {
    by_instruction[profile.stacks[stack].key] += static_cast<double>(weight.sum);
    total += static_cast<double>(weight.sum);
  }
  double hot = 0;
  for (const auto& [frame, weight] : by_instruction) {
    if (profile.frames[frame].category == Category::kOCaml &&
        weight >= std::max(kHotShare * total, kFewestSamples))
      hot += weight;
  }
  return hot / std::max(total, 1.0);
}

}  // namespace

std::optional<Drift> measure_drift(const Profile& old, const Profile& current) {
  if (!old.machine_speed || !current.machine_speed) return std::nullopt;
  const MachineSpeed& before = *old.machine_speed;
  const MachineSpeed& after = *current.machine_speed;
  const double in_loops = std::log(after.latency_ns / before.latency_ns);
  const double by_sharing = std::log(after.throughput_ns / before.throughput_ns) - in_loops;
  double elsewhere = in_loops + kSharingExponent * by_sharing;
  // The speed probe's cache benchmark waits a fixed number of ticks, so its times are comparable
  // only at the same sampling frequency.
  if (old.interval_ns == current.interval_ns)
    elsewhere += kCacheExponent * std::log(after.cache_ns / before.cache_ns);
  const double share = (tight_loop_share(old) + tight_loop_share(current)) / 2;
  const double unsteadiness = (before.unsteadiness + after.unsteadiness) / 2;
  const double error = kLeastError + (1 - share) * kErrorPerUnsteadiness * unsteadiness;
  return Drift{std::exp(share * in_loops + (1 - share) * elsewhere),
               std::exp(std::min(error, kMostError))};
}

}  // namespace ocs
