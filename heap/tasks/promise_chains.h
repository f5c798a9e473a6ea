// Divides the graph of pending promises into tasks. A task is a path from a promise that awaits no
// other, out to one that nothing awaits.
#pragma once

#include "heap/tasks/promises.h"
#include "symbolizer/model/task_group.h"

namespace ocs::heap {

[[nodiscard]] std::vector<TaskGroup> group_promise_chains(const Program& program,
                                                          std::span<const PendingPromise> promises);

}  // namespace ocs::heap
