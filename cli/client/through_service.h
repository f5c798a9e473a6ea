// Asks the service for what needs privilege: a recording, a thread dump or a heap snapshot.
#pragma once

#include "daemon/model/heap_snapshot.h"
#include "daemon/model/recording.h"
#include "daemon/model/settings.h"

namespace ocs {

[[nodiscard]] Recording record_through(const std::string& socket, const Settings& settings,
                                       const Target& target, RecordingControl& control);
[[nodiscard]] Recording dump_threads_through(const std::string& socket, const Settings& settings,
                                             const Target& target);
[[nodiscard]] SnapshotResult take_snapshot_through(const std::string& socket, Pid pid, bool pause);

}  // namespace ocs
