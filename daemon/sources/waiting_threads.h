// Samples threads while they wait, which the scheduler's hooks do only when a wait ends.
#pragma once

#include <set>

#include "daemon/pipeline/pipeline.h"
#include "daemon/sources/sampler.h"

namespace ocs {

class WaitingThreads {
 public:
  WaitingThreads(Sampler& sampler, Pipeline& pipeline) : sampler_(sampler), pipeline_(pipeline) {}

  // Samples each thread that has been off the CPU since before `until`, for the time from `from` to
  // then, unless it is in `done`. Returns how many others were running, or ran meanwhile.
  std::size_t sample(Time from, Time until, const std::set<Pid>& done = {});
  // Whether a sample from the kernel is of a wait that sample() has counted.
  [[nodiscard]] bool has_counted(const ocs_header& header) const {
    const auto counted = counted_at_.find(header.tid);
    return counted != counted_at_.end() && header.time > counted->second;
  }

 private:
  Sampler& sampler_;
  Pipeline& pipeline_;
  std::map<Pid, Time> counted_at_;
};

}  // namespace ocs
