// Asks the service for what needs privilege: a recording, a thread dump, tasks or a heap snapshot.
#pragma once

#include "daemon/model/recording.h"
#include "daemon/model/thread_dump.h"
#include "daemon/protocol/request.h"
#include "symbolizer/base/fd.h"
#include "symbolizer/model/task_group.h"

namespace ocs {

[[nodiscard]] Recording record_through(const std::string& socket, const Settings& settings,
                                       const Target& target, RecordingControl& control);
[[nodiscard]] ThreadDump dump_threads_through(const std::string& socket, const Settings& settings,
                                              const Target& target);
[[nodiscard]] std::vector<TaskGroup> list_tasks_through(const std::string& socket, Pid pid,
                                                        bool pause);
// For a command, `on_attach` may let it start, and it is followed until `stop_fd` is readable.
[[nodiscard]] SnapshotResult take_snapshot_through(const std::string& socket, HeapRequest request,
                                                   const std::function<void(Fd)>& serve_type_files,
                                                   const std::function<void()>& on_attach = {},
                                                   int stop_fd = -1);

}  // namespace ocs
