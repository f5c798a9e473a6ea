// The source of CPU time samples. There is a timer on each CPU, not on each thread: a thread's own
// timer starts a whole interval from its first tick, and so never sees a build's short processes.
#pragma once

#include "daemon/sources/sideband.h"

namespace ocs {

class Timer {
 public:
  // Throws if the kernel would drop samples at this rate.
  explicit Timer(std::uint32_t frequency);

  // Opens the side-band and a timer on each CPU, in place of any earlier ones.
  void open(int program);
  void run(bool running);
  [[nodiscard]] bool running() const { return running_; }
  // Whether a CPU has gone or come since the last call, so that `open` is needed again.
  [[nodiscard]] bool cpus_have_changed();
  [[nodiscard]] std::uint64_t cpu_starts() const { return cpu_starts_; }

  Sideband sideband;

 private:
  Time interval_;
  std::vector<int> cpus_;
  std::vector<Fd> timers_;
  bool running_ = false;
  std::uint64_t cpu_starts_ = 0;
};

}  // namespace ocs
