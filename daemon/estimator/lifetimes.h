// Gives the allocation samples that reached the major heap their lifetimes.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

struct BlockLifetime {
  Time alive_at = 0;  // A block that no major cycle or census found alive has an `alive_at` of 0.
  // `dead_at` is 0 for a block that could not be tracked, and kForever for one that outlived the
  // recording.
  Time dead_at = 0;

  [[nodiscard]] bool has_died() const { return dead_at != 0 && dead_at != kForever; }
  [[nodiscard]] bool is_alive_at_end() const { return dead_at == kForever && alive_at != 0; }
};
// The lifetimes of sampled blocks, by the time and the pid of each block's allocation sample.
using BlockLifetimes = std::map<std::pair<Time, Pid>, BlockLifetime>;

[[nodiscard]] inline bool is_in_major_heap(const RawSample& sample) {
  return (sample.labels & (kPromoted | kInMajorHeap)) != 0;
}

// Sets the lifetime of each allocation sample that reached the major heap.
void add_lifetimes(Batch& batch, const BlockLifetimes& lifetimes);

}  // namespace ocs
