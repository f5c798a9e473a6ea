// Turns the analyser's tree of retainers into a batch.
#pragma once

#include "daemon/model/batch.h"
#include "heap/snapshot.h"

namespace ocs {

// Makes a stack with one sample of each chain of retainers. Throws if the tree is malformed, as it
// comes from a process that has read untrusted memory.
[[nodiscard]] Batch batch_of_retainers(std::span<const heap::Retainer> retainers,
                                       RecordedProcess process);

}  // namespace ocs
