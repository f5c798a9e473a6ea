// Charges each marked block to the root, or the set of roots, that retains it.
#pragma once

#include "heap/marks.h"
#include "heap/retainers.h"

namespace ocs::heap {

// Adds every marked block to `tree`, under its nearest retainer.
void attribute_blocks(Blocks& blocks, const Marks& marks, std::span<const Root> roots,
                      RetainerTree& tree);

}  // namespace ocs::heap
