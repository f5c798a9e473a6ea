// Tells when the recorded processes did not simply run to their end.
#pragma once

#include <span>

#include "daemon/session/recording.h"

namespace ocs {

// Warns of each target that a signal killed, and of descendants that outlived all the targets. The
// warnings also become caveats of the profile.
void add_ending_caveats(Profile& profile, const Statistics& statistics,
                        std::span<const Pid> targets, bool targets_exited);

}  // namespace ocs
