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
  // Opens a side-band buffer on each of `cpus`, in place of any earlier buffers.
  void listen(const std::vector<int>& cpus);
  // Returns whether the kernel has ended a CPU's events, as it does for good when the CPU goes
  // offline.
  [[nodiscard]] bool has_stopped_cpu();
  // Returns descriptors that are readable when there are side-band records.
  [[nodiscard]] std::vector<int> fds() const;
  // Returns the descriptor of a CPU's side-band event, whose buffer its timers share, or -1.
  [[nodiscard]] int output_of(int cpu) const;
  [[nodiscard]] ProcessEvents drain();
  // Returns whether drain() has held back events that came while it ran.
  [[nodiscard]] bool has_backlog() const { return !backlog_.empty(); }
  // Returns the time before which the records should not wake the caller, as many have just done.
  [[nodiscard]] Time resting_until() const { return resting_until_; }
  // Lets every record wake the caller for the next `duration`.
  void stay_alert(Time duration);

 private:
  struct Buffer {
    int cpu;
    Fd fd;
    MemoryMap memory;
    Time intact_to = now();
    Time checked_at = now();
    Time enabled_for = 0;  // The event's time_enabled as of `checked_at`.
  };

  // Moves a buffer's events to `backlog_`. Returns the time from which some may be lost, or
  // kForever.
  Time read(Buffer& buffer);

  std::vector<Buffer> buffers_;
  std::vector<ProcessEvent> backlog_;
  std::uint64_t throttles_ = 0;
  Time resting_until_ = 0;
  Time alert_until_ = 0;
};

}  // namespace ocs
