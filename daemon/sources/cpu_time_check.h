// Holds each process's count of timer ticks to its CPU clock, so that no bias of the timer goes
// unnoticed.
#pragma once

#include "daemon/estimator/cpu_time.h"
#include "daemon/process/processes.h"
#include "daemon/sources/sampler.h"

namespace ocs {

struct CpuTimeMismatch {
  std::shared_ptr<const RecordedProcess> process;
  Time from;
  CpuTimes times;
};

class CpuTimeCheck {
 public:
  CpuTimeCheck(const Settings& settings, const Sampler& sampler, Processes& processes)
      : settings_(settings), sampler_(sampler), processes_(processes) {}

  // Takes a first reading of each sampled process that has none. The timer must be running.
  void watch_new_processes();
  // Call this while the timer is off, as the clocks go on without it.
  void forget_readings() { first_readings_.clear(); }
  // These compare a process's times since its first reading, or since its last mismatch.
  void compare_running();
  void compare_exited(const ocs_exit& exit);
  // Leaves out the exits after this time, at which the timer stops.
  void stop(Time time) { end_ = time; }

  [[nodiscard]] std::vector<CpuTimeMismatch> take_mismatches() {
    return std::exchange(mismatches_, {});
  }

 private:
  struct Reading {
    Time time = 0;
    std::uint64_t ticks = 0;
    Time cpu_ns = 0;
  };
  // An exec starts a new reading, as the program before it may not have been sampled.
  using Key = std::pair<Pid, Time>;

  [[nodiscard]] std::optional<Reading> read(Pid pid) const;
  void compare(const Process& process, Reading& first, const Reading& last);

  const Settings& settings_;
  const Sampler& sampler_;
  Processes& processes_;
  std::map<Key, Reading> first_readings_;
  std::vector<CpuTimeMismatch> mismatches_;
  Time next_watch_ = 0;
  Time end_ = kForever;
};

}  // namespace ocs
