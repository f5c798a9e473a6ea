// Reads perf's side-band records: forks, execs, new executable mappings and throttled timers.
#pragma once

#include <map>
#include <vector>

#include "daemon/linux/clock.h"
#include "daemon/linux/memory_map.h"
#include "daemon/process/process_host.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class Sideband {
 public:
  // Opens a buffer on each of these CPUs, in place of any earlier ones.
  void listen(const std::vector<int>& cpus);
  // Returns whether the kernel has ended a CPU's events, as it does for good when the CPU goes
  // offline.
  [[nodiscard]] bool has_stopped_cpu();
  // Returns descriptors that are readable when there are side-band records.
  [[nodiscard]] std::vector<int> fds() const;
  // Returns the event whose buffer takes the records of a CPU's timers, or -1 if there is none.
  [[nodiscard]] int output_of(int cpu) const;
  [[nodiscard]] ProcessEvents drain();
  // Returns whether drain() has held back events that came while it ran.
  [[nodiscard]] bool has_backlog() const { return !backlog_.empty(); }

 private:
  struct Buffer {
    int cpu;
    Fd fd;
    MemoryMap memory;
    Time intact_to = now();
    Time checked_at = now();
    Time enabled_for = 0;  // The event's time_enabled as of `checked_at`.
  };

  // Returns the time from which events may have been lost, or kForever.
  Time read(Buffer& buffer);

  std::vector<Buffer> buffers_;
  std::vector<ProcessEvent> backlog_;
  std::uint64_t throttles_ = 0;
};

}  // namespace ocs
