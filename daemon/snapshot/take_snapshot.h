// Takes a snapshot of a process's heap. This process opens the target and may pause it, but only
// the sandboxed analyser looks at its memory.
#pragma once

#include "daemon/access/access.h"
#include "daemon/model/heap_snapshot.h"

namespace ocs {

[[nodiscard]] SnapshotResult take_snapshot(const ProcessHandle& process, bool pause,
                                           const Access& access);

}  // namespace ocs
