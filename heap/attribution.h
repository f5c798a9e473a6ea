// Charges each marked block to the root, or the set of roots, that retains it.
#pragma once

#include "heap/retainers.h"

namespace ocs::heap {

// Adds every marked block to `tree`, under its nearest retainer.
void attribute_blocks(Blocks& blocks, const Marks& marks, const SharedBlocks& shared,
                      std::span<const Root> roots, Typer& typer, RetainerTree& tree);

}  // namespace ocs::heap
