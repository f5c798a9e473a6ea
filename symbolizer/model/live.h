// Finds the followed blocks that are alive at a moment.
#pragma once

#include "symbolizer/base/time.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// Returns the last time at which the block is known to have been alive.
[[nodiscard]] inline Time last_alive(const Sample& sample) {
  return sample.time + sample.life.proven_ms * kMillisecond;
}

// Sets kLive for the time `end`, or without one for the end of each process, and kLiveAtPeak.
void mark_live(Profile& profile, std::optional<Time> end = {});

[[nodiscard]] bool has_lifetimes(const Profile& profile);

}  // namespace ocs
