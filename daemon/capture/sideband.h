#pragma once

#include <map>
#include <vector>

#include "daemon/system/clock.h"
#include "daemon/system/memory_map.h"
#include "daemon/system/proc.h"
#include "symbolizer/base/fd.h"

namespace ocs {

struct ProcessEvent {
  enum Kind { kFork, kExec, kMap } kind;
  Time time = 0;
  Pid pid = 0;
  Pid parent = 0;         // kFork
  std::string name{};     // kExec
  CodeMapping mapping{};  // kMap
};

// perf's records of forks, execs and new executable mappings, and of throttled timers.
class Sideband {
 public:
  struct Batch {
    std::vector<ProcessEvent> events;  // In time order.
    Time complete_to = 0;              // Every event before this has now been given,
    Time lost_from = kForever;         // except some from this time on, if a buffer overflowed.
  };

  // Starts afresh on these CPUs.
  void listen(const std::vector<int>& cpus);
  // Whether the kernel has ended a CPU's events, as it does for good when the CPU goes offline.
  [[nodiscard]] bool has_stopped_cpu();
  // Readable when there are events.
  [[nodiscard]] std::vector<int> fds() const;
  // By CPU: the event to which a timer can send its own records.
  [[nodiscard]] std::map<int, int> outputs() const;
  [[nodiscard]] Batch drain();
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
    Time enabled_for = 0;  // As of that check.
  };

  // Returns the time from which events may have been lost, or kForever.
  Time read(Buffer& buffer);

  std::vector<Buffer> buffers_;
  std::vector<ProcessEvent> backlog_;
  std::uint64_t overflows_ = 0;
  std::uint64_t throttles_ = 0;
};

}  // namespace ocs
