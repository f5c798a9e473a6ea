// Gives the allocation samples that reached the major heap their lifetimes.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

struct BlockLifetime {
  Time alive_at;  // It is 0 if no major cycle found the block alive.
  Time dead_at;   // It is 0 if the block was lost track of, and kForever if it was followed to the
                  // end.
};
// They are keyed by the time and the process of the sample.
using BlockLifetimes = std::map<std::pair<Time, Pid>, BlockLifetime>;

// A block counts as alive only as far as a cycle has shown it. Returns the caveats.
[[nodiscard]] std::vector<std::string> add_lifetimes(Batch& batch, const BlockLifetimes& lifetimes);

}  // namespace ocs
