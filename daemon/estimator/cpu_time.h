// Compares a process's sampled CPU time with the kernel's own count.
#pragma once

#include <algorithm>
#include <cmath>

#include "symbolizer/base/time.h"

namespace ocs {

struct CpuTimes {
  Time sampled = 0;
  Time counted = 0;

  // Returns whether the sampled and the counted CPU time differ by more than a tolerance plus five
  // standard deviations, which Poisson noise exceeds about once in a million comparisons.
  [[nodiscard]] bool disagree(Time interval) const {
    // The kernel's CPU clock of a running thread can be stale by a scheduler tick.
    constexpr double kStaleNs = 20 * kMillisecond;
    // The sampling timer and the scheduler account differently for interrupts and stolen time.
    constexpr double kTolerance = 0.03;
    const auto larger = static_cast<double>(std::max(sampled, counted));
    const double difference = larger - static_cast<double>(std::min(sampled, counted));
    return difference >
           5 * std::sqrt(larger * static_cast<double>(interval)) + kTolerance * larger + kStaleNs;
  }
};

}  // namespace ocs
