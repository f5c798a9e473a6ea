// Lists the sampled blocks that the BPF programs track in a process, for a census of its heap.
#pragma once

#include "daemon/model/code_mapping.h"
#include "symbolizer/model/census.h"
#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

// `heaps` and `tracked_blocks` are the BPF maps, and `read` reads the process, which must not run.
// Blocks are left out if the collector may have moved or freed them unseen.
[[nodiscard]] std::vector<SampledBlock> list_sampled_blocks(
    std::span<const ocs_heap> heaps, std::span<const ocs_old_samples> tracked_blocks, Pid pid,
    const ProcessReader& read);

}  // namespace ocs
