// Finds the handler that took the time of each long turn of an event loop.
#pragma once

#include "daemon/model/raw_stacks.h"

namespace ocs {

// Gives each turn the heaviest stack of the program's function that has most of its samples. A turn
// is cut to the time in which the loop was running, as the kernel knows only of the polls.
void attribute_turns(Batch& batch, const BuiltStacks& stacks, const Profile& profile);

}  // namespace ocs
