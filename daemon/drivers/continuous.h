// The driver that samples every OCaml process for as long as the service runs.
#pragma once

#include "daemon/model/gap.h"
#include "daemon/sources/cpu_time_check.h"
#include "daemon/tracer/tracer.h"

namespace ocs {

class ContinuousSampler {
 public:
  // A routine batch waits briefly for slow files, one for a client longer, and the last longest.
  enum class BatchKind { kRoutine, kForClient, kLast };
  struct Result {
    Batch batch;
    std::vector<Gap> gaps;
  };

  ContinuousSampler(Host& host, const Settings& settings);

  // Does one step of the Tracer. Returns false once a CPU has come or gone: the sampler has given
  // up the privilege to open perf events, so another must take its place.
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
  Statistics previous_;  // Statistics are cumulative, so a batch's losses are their growth.
};

}  // namespace ocs
