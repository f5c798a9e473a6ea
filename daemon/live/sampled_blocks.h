// Lists the sampled blocks that the BPF programs track in a process, for a census of its heap.
#pragma once

#include "daemon/model/code_mapping.h"
#include "symbolizer/model/census.h"
#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

// `heaps` is the BPF map of that name, and `read` reads the process, which must not be running.
// Blocks are left out if the collector may have moved or freed them unseen.
[[nodiscard]] std::vector<SampledBlock> list_sampled_blocks(std::span<const ocs_heap> heaps,
                                                            Pid pid, const ProcessReader& read);

}  // namespace ocs
