// Prints a thread dump, and the tasks of a process.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/model/thread_stacks.h"
#include "symbolizer/model/task_group.h"

namespace ocs {

// Deadlocks come first. With `folds`, a recursion is printed once, with a repeat count.
void print_threads(const Profile& profile, std::span<const ThreadStack> threads, bool folds);
void print_tasks(std::span<const TaskGroup> groups, bool folds);

[[nodiscard]] nlohmann::json json_of_threads(const Profile& profile,
                                             std::span<const ThreadStack> threads);
[[nodiscard]] nlohmann::json json_of_tasks(std::span<const TaskGroup> groups);

}  // namespace ocs
