// Chooses the programs of a recording that get censuses, and gives all of them their live bytes.
#pragma once

#include "daemon/estimator/live_bytes.h"
#include "daemon/sources/data_source.h"

namespace ocs {

class Censuses {
 public:
  explicit Censuses(TraceContext& trace) : trace_(trace) {}

  // Notes a program whose heap has been found, and returns its number.
  std::size_t add(const Process& process);
  // Starts the censuses of a running program, if it has become worth their cost.
  void consider(std::size_t program, Time now);
  // Notes that a program has exited, or that its process has called exec at the time `exec`.
  void note_end(std::size_t program, Time exec);
  // Takes the last censuses, and waits for them.
  void finish();
  // Adds the live bytes to a batch whose allocation samples have been calibrated.
  void flush(Batch& batch, AllocationTotals& totals, BlockLifetimes& lifetimes) const;

 private:
  TraceContext& trace_;
  std::vector<WatchedProgram> programs_;
  std::vector<std::size_t> started_;  // The programs that have censuses, in the host's order.
  std::set<std::size_t> running_;     // Those of them that have not ended.
  std::uint64_t largest_resident_ = 0;
};

}  // namespace ocs
