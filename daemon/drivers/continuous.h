// The driver that samples every OCaml process for as long as the service runs.
#pragma once

#include "daemon/model/gap.h"
#include "daemon/sources/cpu_time_check.h"
#include "daemon/tracer/tracer.h"

namespace ocs {

class ContinuousSampler {
 public:
  // BatchKind sets how long a batch waits for files that are still being parsed: briefly for a
  // periodic batch, longer for one that a client asked for, and longest for the final one.
  enum class BatchKind { kRoutine, kForClient, kLast };
  struct Result {
    Batch batch;
    std::vector<Gap> gaps;
  };

  ContinuousSampler(Host& host, const Settings& settings);

  // Runs one step of the Tracer's event loop. Returns false once a CPU has gone online or offline:
  // the sampler has dropped the privilege to open perf events, so it must then be restarted.
  bool step(std::span<const int> others, Time deadline);
  [[nodiscard]] Result take_batch(BatchKind kind);

  [[nodiscard]] bool is_behind() const { return tracer_.is_behind(); }
  [[nodiscard]] bool timers_running() const { return timer_.running(); }

 private:
  [[nodiscard]] std::vector<Gap> find_gaps(Time from, const Statistics& statistics);

  Host& host_;
  Tracer tracer_;
  CpuTimeSource& timer_;
  CpuTimeCheck& check_;
  // The cumulative statistics as of the previous batch, from which a batch's own losses follow.
  Statistics previous_;
};

}  // namespace ocs
