// Compares a process's sampled CPU time with the kernel's own count.
#pragma once

#include <algorithm>
#include <cmath>

#include "symbolizer/base/time.h"

namespace ocs {

struct CpuTimes {
  Time sampled = 0;
  Time counted = 0;

  // Poisson noise exceeds five standard deviations about once in a million comparisons.
  [[nodiscard]] bool disagree(Time interval) const {
    // The kernel's count of a running thread is up to a scheduler tick old.
    constexpr double kStaleNs = 20 * kMillisecond;
    // Interrupts and stolen time are not quite the same to the timer and to the scheduler.
    constexpr double kTolerance = 0.03;
    const auto larger = static_cast<double>(std::max(sampled, counted));
    const double difference = larger - static_cast<double>(std::min(sampled, counted));
    return difference >
           5 * std::sqrt(larger * static_cast<double>(interval)) + kTolerance * larger + kStaleNs;
  }
};

}  // namespace ocs
