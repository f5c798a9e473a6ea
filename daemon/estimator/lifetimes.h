// Gives the allocation samples that reached the major heap their lifetimes.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

struct BlockLifetime {
  Time alive_at;  // A block that no major cycle found alive has an `alive_at` of 0.
  // `dead_at` is 0 for a block that we lost track of, and kForever for one that outlived the
  // recording.
  Time dead_at;
};
// The key of a block is the time and the process of its allocation sample.
using BlockLifetimes = std::map<std::pair<Time, Pid>, BlockLifetime>;

// Gives each followed sample its Life. A block counts as alive only as far as a major cycle has
// shown it, and the batch gets a diagnostic where that leaves out much.
void add_lifetimes(Batch& batch, const BlockLifetimes& lifetimes);

}  // namespace ocs
