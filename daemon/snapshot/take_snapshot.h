// The three ways to take a heap snapshot. Each has a file of its own.
#pragma once

#include <functional>

#include "daemon/access/access.h"
#include "daemon/model/heap_snapshot.h"
#include "symbolizer/model/task_group.h"

namespace ocs {

struct SnapshotContext {
  Access access;
  // `serve_type_files` has the caller answer an analyser's requests for .cmt files on a socket. It
  // must not wait for them.
  std::function<void(Fd)> serve_type_files{};
  // `connect_to_analyser` returns a connection to a new analyser, or an empty Fd to have one
  // started.
  std::function<Fd()> connect_to_analyser = [] { return Fd(); };
};

// Takes a snapshot of a running process. `pause` lifts the limit on the hold.
[[nodiscard]] SnapshotResult snapshot_process(const ProcessHandle& process, bool pause,
                                              const SnapshotContext& context);

// Lists the pending promises and suspended fibers in such a snapshot.
[[nodiscard]] std::vector<TaskGroup> list_tasks(const ProcessHandle& process, bool pause,
                                                const SnapshotContext& context);

// Follows a child that has yet to exec its command, and returns the largest snapshot of it or of
// any descendant. `on_attach` may let it start. The command is followed until it exits, or until
// `stop_fd` is readable.
[[nodiscard]] SnapshotResult snapshot_command(const ProcessHandle& child, SnapshotMoment moment,
                                              bool pause, const SnapshotContext& context,
                                              const std::function<void()>& on_attach, int stop_fd);

// Reads a core file, and the program's files at the paths that it names.
[[nodiscard]] SnapshotResult snapshot_core(const std::string& path, const SnapshotContext& context);

}  // namespace ocs
