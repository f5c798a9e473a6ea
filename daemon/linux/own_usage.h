// Measures the CPU time and memory of this process.
#pragma once

#include <unistd.h>

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "daemon/model/statistics.h"

namespace ocs {

[[nodiscard]] inline std::uint64_t own_peak_bytes() {
  return proc::status_bytes(static_cast<Pid>(getpid()), "VmHWM");
}

// Adds this process's CPU time and peak memory, less the BPF maps, which `map_bytes` counts.
inline void add_own_usage(Costs& costs) {
  const std::uint64_t peak = own_peak_bytes();
  costs.usage += {read_clock(CLOCK_PROCESS_CPUTIME_ID),
                  peak - (peak > costs.mapped_bytes ? costs.mapped_bytes : 0)};
}

}  // namespace ocs
