// Gives the allocation samples that reached the major heap their lifetimes.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

struct BlockLifetime {
  Time alive_at;  // A block that no major cycle found alive has an `alive_at` of 0.
  // `dead_at` is 0 for a block that could not be tracked, and kForever for one that outlived the
  // recording.
  Time dead_at;
};
// The lifetimes of sampled blocks, by the time and the pid of each block's allocation sample.
using BlockLifetimes = std::map<std::pair<Time, Pid>, BlockLifetime>;

// Sets the lifetime of each allocation sample that reached the major heap. A block counts as alive
// only until the last major cycle that found it so, and a diagnostic says if that leaves out much.
void add_lifetimes(Batch& batch, const BlockLifetimes& lifetimes);

}  // namespace ocs
