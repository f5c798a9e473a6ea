// Expands a batch's stacks of instructions into a profile's stacks of functions.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

using BuiltStacks = SparseTable<RawStackId, StackId>;

// Adds the batch's stacks to the profile, and returns the profile's id for each sampled stack. The
// batch's frames give up their locations.
[[nodiscard]] BuiltStacks add_raw_stacks(Batch& batch, Profile& profile);

}  // namespace ocs
