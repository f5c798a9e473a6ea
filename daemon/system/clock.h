#pragma once

#include <cstdint>
#include <ctime>

namespace ocs {

// Nanoseconds of the host's CLOCK_MONOTONIC, which BPF and perf stamp their records with.
using Time = std::uint64_t;

constexpr Time kMillisecond = 1'000'000;
constexpr Time kSecond = 1000 * kMillisecond;
constexpr Time kForever = ~Time{0};

[[nodiscard]] inline std::uint64_t nanoseconds(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * kSecond +
         static_cast<std::uint64_t>(time.tv_nsec);
}

[[nodiscard]] inline std::uint64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return nanoseconds(time);
}

[[nodiscard]] Time now();

[[nodiscard]] inline std::uint64_t to_unix(Time time) {
  return read_clock(CLOCK_REALTIME) - now() + time;
}

}  // namespace ocs
