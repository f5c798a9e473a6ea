// From a recording's raw stacks and processes to the Profile model.
#pragma once

#include "daemon/capture/frame_names.h"
#include "daemon/capture/settings.h"

namespace ocs {

// Adds the stacks to the profile, and returns what each has become.
[[nodiscard]] Table<RawStackId, StackId> export_stacks(const RawStacks& stacks,
                                                       const FrameNames& names, Profile& profile);

// Adds the samples and runs of a recording that began at `start`.
void export_tracks(std::span<const std::shared_ptr<Lifetime>> lifetimes,
                   const Table<RawStackId, StackId>& stacks, Time start, TrackMode mode,
                   Profile& profile);

}  // namespace ocs
