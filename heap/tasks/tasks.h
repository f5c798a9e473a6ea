// Lists what is pending in a marked heap: chains of Lwt's promises, and suspended fibers. Only
// blocks that the roots reach are listed, as the heap also has the bytes of tasks that are garbage.
#pragma once

#include "heap/marks.h"
#include "symbolizer/model/task_group.h"

namespace ocs::heap {

// Returns the groups of like tasks, largest first.
[[nodiscard]] std::vector<TaskGroup> find_tasks(Blocks& blocks, const Marks& marks);

}  // namespace ocs::heap
