// Samples threads in the middle of a wait. The scheduler's tracepoints see a wait only as it ends.
#pragma once

#include <set>

#include "bpf/abi/waits.h"
#include "daemon/sources/data_source.h"

namespace ocs {

// Lists the threads of the sampled processes. The trace must have the program "list_threads".
[[nodiscard]] std::vector<ocs_thread> list_threads(Host& host);

class WaitingThreads : public DataSource {
 public:
  // The samples are of `series`, and have `labels` beside the cause of the wait.
  explicit WaitingThreads(TraceContext& trace, SeriesId series = SeriesId::kWait, Labels labels = 0)
      : DataSource(trace), series_(series), labels_(labels) {}

  void configure(TraceConfig& config) override;
  // Drops the kernel's later samples of a thread that sample() has already counted.
  bool on_record(const ocs_header& header, Bytes record) override;

  // Samples each thread that has been off the CPU since before `until` and is not in `done`. The
  // sample stands for its wait between `from` and `until`. Returns how many other threads were
  // running, or ran meanwhile.
  std::size_t sample(Time from, Time until, const std::set<Pid>& done = {});

 protected:
  // sample() calls this for each thread whose stack it copies. It copies the stack again later if
  // the thread turns out to have run meanwhile.
  virtual void on_stack_copied(const ocs_thread& /*thread*/, std::span<const ocs_thread> /*all*/) {}
  [[nodiscard]] bool is_counted(Pid thread) const { return counted_at_.contains(thread); }

 private:
  SeriesId series_;
  Labels labels_;
  std::map<Pid, Time> counted_at_;
};

}  // namespace ocs
