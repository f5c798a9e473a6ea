// Accounts for the resident memory of a process that no root reaches.
#pragma once

#include "heap/marks.h"
#include "heap/retainers.h"

namespace ocs::heap {

// Returns a top-level retainer for each kind of such memory, with only a resident size. Together
// with what was `reached`, they add up to all the resident memory. `fibers` are the running ones.
[[nodiscard]] std::vector<Retainer> account_for_unreached(Blocks& blocks, const Marks& marks,
                                                          const RetainerTree::Reached& reached,
                                                          std::span<const AddressRange> fibers);

}  // namespace ocs::heap
