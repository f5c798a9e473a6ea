// Reads the clocks. now() gives the time base of the kernel's records.
#pragma once

#include <ctime>
#include <optional>

#include "symbolizer/base/time.h"

namespace ocs {

[[nodiscard]] inline std::uint64_t nanoseconds(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * kSecond +
         static_cast<std::uint64_t>(time.tv_nsec);
}

[[nodiscard]] inline std::uint64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return nanoseconds(time);
}

// Returns the CPU time of all of a process's threads, or nothing if it has gone.
[[nodiscard]] inline std::optional<Time> read_cpu_clock(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return nanoseconds(time);
}

[[nodiscard]] Time now();

[[nodiscard]] inline std::uint64_t to_unix(Time time) {
  return read_clock(CLOCK_REALTIME) - now() + time;
}

}  // namespace ocs
