// The source of CPU time samples. Its timers are on each CPU, not on each thread: a thread's own
// timer starts a whole period before its first tick, and so never sees a build's short processes.
// estimator/timer_periods.h says why a CPU has two groups of timers.
#pragma once

#include <array>

#include "daemon/host/perf_event.h"
#include "daemon/sources/data_source.h"

namespace ocs {

class CpuTimeSource final : public DataSource {
 public:
  // Timers that pause while no sampled process is alive cost an idle machine nothing.
  enum class WhenIdle { kTick, kPause };

  explicit CpuTimeSource(TraceContext& trace, WhenIdle when_idle = WhenIdle::kTick)
      : DataSource(trace), when_idle_(when_idle) {}

  // Starts the timers' warm-up. Throws if the kernel would drop samples at the chosen rate.
  void configure(TraceConfig& config) override;
  void start(Time now) override;
  void on_cpus_changed() override;
  Time poll(Time now) override;
  void stop(Time now) override;

  [[nodiscard]] bool running() const { return running_; }

 private:
  // A perf event group of timers. Enabling or disabling its first member switches them all.
  using Group = std::vector<PerfEvent>;
  using CpuTimers = std::array<Group, 2>;

  [[nodiscard]] Group open_group(int cpu) const;
  [[nodiscard]] std::vector<CpuTimers> open_timers() const;
  [[nodiscard]] Time warm_up_end() const;
  void attach();
  // Pauses or resumes the ticks. The timers keep their phases.
  void run(bool running);

  WhenIdle when_idle_;
  std::vector<CpuTimers> timers_;
  std::size_t active_ = 0;  // The index of the timer group that is now enabled on every CPU.
  Time turn_end_ = 0;
  Time last_busy_ = 0;  // The last time at which a process that may be sampled was alive.
  bool started_ = false;
  bool running_ = false;
};

}  // namespace ocs
