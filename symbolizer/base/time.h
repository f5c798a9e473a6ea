// The type for timestamps and durations, and its units.
#pragma once

#include <cstdint>

namespace ocs {

// A `Time` is in nanoseconds. Timestamps are on CLOCK_MONOTONIC, as in the records of BPF and perf.
using Time = std::uint64_t;

constexpr Time kMillisecond = 1'000'000;
constexpr Time kSecond = 1000 * kMillisecond;
constexpr Time kForever = ~Time{0};
[[nodiscard]] constexpr double milliseconds(Time time) {
  return static_cast<double>(time) / kMillisecond;
}

}  // namespace ocs
