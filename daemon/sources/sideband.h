// Reads perf's side-band records: forks, execs, new executable mappings and throttled timers.
#pragma once

#include <map>
#include <vector>

#include "daemon/linux/clock.h"
#include "daemon/linux/memory_map.h"
#include "daemon/process/kernel.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class Sideband {
 public:
  // Opens a buffer on each of these CPUs, in place of any earlier ones.
  void listen(const std::vector<int>& cpus);
  // Whether the kernel has ended a CPU's events, as it does for good when the CPU goes offline.
  [[nodiscard]] bool has_stopped_cpu();
  // These descriptors are readable when there are events.
  [[nodiscard]] std::vector<int> fds() const;
  // Returns, for each CPU, the event to which a timer can send its own records.
  [[nodiscard]] std::map<int, int> outputs() const;
  [[nodiscard]] ProcessEvents drain();
  // Whether drain() has held back events that came while it ran.
  [[nodiscard]] bool has_backlog() const { return !backlog_.empty(); }
  [[nodiscard]] std::uint64_t overflows() const { return overflows_; }
  [[nodiscard]] std::uint64_t throttles() const { return throttles_; }

 private:
  struct Buffer {
    int cpu;
    Fd fd;
    MemoryMap memory;
    Time intact_to = now();
    Time checked_at = now();
    Time enabled_for = 0;  // The event had been enabled for this long at that check.
  };

  // Returns the time from which events may have been lost, or kForever.
  Time read(Buffer& buffer);

  std::vector<Buffer> buffers_;
  std::vector<ProcessEvent> backlog_;
  std::uint64_t overflows_ = 0;
  std::uint64_t throttles_ = 0;
};

}  // namespace ocs
