// Finds which of the sampled allocations whose lifetimes were tracked are alive at a given time.
#pragma once

#include "symbolizer/base/time.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// Returns the last time at which a sampled block is known to have been alive.
[[nodiscard]] inline Time last_alive(const Sample& sample) {
  return sample.time + sample.life.proven_ms * kMillisecond;
}

// Labels as kLive the sampled blocks that are alive at `end`, or by default at the end of their
// process. Labels as kLiveAtPeak those that are alive when the live bytes are highest.
void mark_live(Profile& profile, std::optional<Time> end = {});

[[nodiscard]] bool has_lifetimes(const Profile& profile);

}  // namespace ocs
