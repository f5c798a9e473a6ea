// Compares each process's count of timer ticks with its CPU clock, so that no bias of the timer
// goes unnoticed.
#pragma once

#include "daemon/estimator/cpu_time.h"
#include "daemon/sources/cpu_time.h"

namespace ocs {

struct CpuTimeMismatch {
  std::shared_ptr<const RecordedProcess> process;
  Time from;
  CpuTimes times;
};

// Returns a diagnostic for each of the largest mismatches, and one that counts the rest.
[[nodiscard]] std::vector<Diagnostic> diagnostics_of(std::vector<CpuTimeMismatch> mismatches);

class CpuTimeCheck final : public DataSource {
 public:
  CpuTimeCheck(TraceContext& trace, const CpuTimeSource& timer)
      : DataSource(trace), timer_(timer) {}

  void start(Time now) override;
  bool on_record(const ocs_header& header, Bytes record) override;
  Time poll(Time now) override;
  void stop(Time now) override;
  void flush(Batch& batch, Statistics& statistics) override;

  [[nodiscard]] std::vector<CpuTimeMismatch> take_mismatches() {
    return std::exchange(mismatches_, {});
  }

 private:
  struct Reading {
    Time time = 0;
    std::uint64_t ticks = 0;
    Time cpu_ns = 0;
  };
  // A key is a Process's id and start. An exec starts a new comparison, as the program before it
  // may not have been sampled.
  using Key = std::pair<Pid, Time>;

  [[nodiscard]] std::optional<Reading> read(Pid pid) const;
  void compare_running();
  void compare_exited(const ocs_exit& exit);
  void compare(const Process& process, Reading& first, const Reading& last);

  const CpuTimeSource& timer_;
  const bool filters_users_ = host().audience().only_owner || trace().settings.only_user;
  // The baseline of each process, which is renewed after a mismatch so that it is reported once.
  std::map<Key, Reading> first_readings_;
  std::vector<CpuTimeMismatch> mismatches_;
  Time next_watch_ = 0;
  Time end_ = 0;  // Exits after the timer has stopped, or before it has started, are not compared.
};

}  // namespace ocs
