#include "daemon/linux/clock.h"

#include <fstream>
#include <string>

namespace ocs {

Time now() {
  // BPF and perf timestamps ignore time namespaces, so our namespace's offset is subtracted.
  static const Time offset = [] {
    std::string clock;
    timespec shift{};
    std::ifstream("/proc/self/timens_offsets") >> clock >> shift.tv_sec >> shift.tv_nsec;
    return nanoseconds(shift);
  }();
  return read_clock(CLOCK_MONOTONIC) - offset;
}

}  // namespace ocs
