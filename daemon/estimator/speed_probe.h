// Turns the sums from the speed probe's BPF micro-benchmarks into the machine's speed.
#pragma once

#include <cmath>
#include <optional>

#include "bpf/abi/records.h"
#include "symbolizer/model/machine_speed.h"

namespace ocs {

// Returns the machine's speed, or nothing if the speed probe ran too few times.
[[nodiscard]] inline std::optional<MachineSpeed> machine_speed_of(const ocs_speed_probe& sums) {
  constexpr std::uint64_t kFewestRuns = 4;
  if (sums.runs < kFewestRuns || sums.latency_speed == 0 || sums.throughput_speed == 0)
    return std::nullopt;
  const auto mean = [&](std::uint64_t sum) {
    return static_cast<double>(sum) / static_cast<double>(sums.runs);
  };
  const double speed = mean(sums.throughput_speed);
  const double variance = std::max(mean(sums.throughput_speed_squared) - speed * speed, 0.0);
  return MachineSpeed{double{OCS_SPEED_SCALE} / mean(sums.latency_speed),
                      double{OCS_SPEED_SCALE} / speed, std::max(mean(sums.cache_ns), 1.0),
                      std::sqrt(variance) / speed};
}

}  // namespace ocs
