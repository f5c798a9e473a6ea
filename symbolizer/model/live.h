// Finds which samples of live bytes count at a given time.
#pragma once

#include "symbolizer/base/time.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// Returns the last time at which a sampled block is known to have been alive.
[[nodiscard]] inline Time last_alive(const Sample& sample) {
  return sample.time + sample.life.proven_ms * kMillisecond;
}

// Gives a profile that has no live bytes those of its tracked blocks, each for as long as it is
// known to have lived. The files of earlier releases have only those.
void add_live_bytes_of_tracked_blocks(Profile& profile);

// Labels as kLive the samples that count at `end`, or by default at the end of their process.
// Labels as kLiveAtPeak those that count when the live bytes are highest until then.
void mark_live(Profile& profile, std::optional<Time> end = {});

// Returns the latest moment that the samples with `label` tell of.
[[nodiscard]] Time moment_of(const Profile& profile, Labels label);
// Returns whether some of them are of an earlier moment, as when processes have ended in turn.
[[nodiscard]] bool sums_several_moments(const Profile& profile, Labels label);

}  // namespace ocs
