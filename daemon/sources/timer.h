// The source of CPU time samples. Timers are on each CPU, not on each thread: a thread's own timer
// starts a whole period from its first tick, and so never sees a build's short processes.
// estimator/timer_periods.h says why a CPU has two groups of them.
#pragma once

#include <array>
#include <random>

#include "daemon/sources/sideband.h"

namespace ocs {

class Timer {
 public:
  // Starts the timers' warm-up. Throws if the kernel would drop samples at this rate.
  explicit Timer(std::uint32_t frequency);

  // Opens the side-band, whose buffers must be read from then on.
  void listen() { sideband.listen(cpus_); }
  // Waits for the end of the warm-up, and has each tick run the BPF program from then on.
  void start(int program);
  // Pauses or resumes the ticks after start(). The timers keep their phases.
  void run(bool running);
  [[nodiscard]] bool running() const { return running_; }

  [[nodiscard]] Time due() const { return running_ ? turn_end_ : kForever; }
  // Gives the other group its turn, if that is due.
  void work();

  // Whether a CPU has gone or come since the last call, so that reopen() is needed.
  [[nodiscard]] bool cpus_have_changed();
  // Replaces the side-band and the timers with new ones for the CPUs that are now online.
  void reopen();
  [[nodiscard]] std::uint64_t cpu_starts() const { return cpu_starts_; }

  Sideband sideband;

 private:
  // A perf event group, which its first member switches on and off.
  using Group = std::vector<Fd>;
  using GroupsByCpu = std::map<int, std::array<Group, 2>>;

  [[nodiscard]] GroupsByCpu open_groups();
  void wait_for_warm_up() const;
  void attach();

  std::uint32_t frequency_;
  std::vector<int> cpus_;
  std::mt19937_64 random_{std::random_device()()};
  Time warm_at_ = 0;
  GroupsByCpu groups_;
  std::size_t active_ = 0;  // The group with this index has the turn on every CPU.
  Time turn_end_ = 0;
  int program_ = -1;
  bool running_ = false;
  std::uint64_t cpu_starts_ = 0;
};

}  // namespace ocs
