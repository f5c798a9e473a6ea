// Turns a batch of raw frames into a profile of functions and tracks.
#pragma once

#include "daemon/model/batch.h"
#include "symbolizer/model/recursion.h"

namespace ocs {

enum class TrackMode { kAuto, kProgram, kProcess };

struct ProfileOptions {
  Recursion recursion = Recursion::kFold;
  TrackMode tracks = TrackMode::kAuto;
  // The runtime's own threads only wait, and would swamp the waits of the program's threads.
  bool hides_idle_threads = true;
};

// Returns how a process ended, such as "exit 0" or "killed by SIGKILL".
[[nodiscard]] std::string outcome_of(const RecordedProcess& recorded);

[[nodiscard]] Profile build_profile(Batch batch, const ProfileOptions& options);

}  // namespace ocs
