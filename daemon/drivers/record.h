// The drivers for a recording over a span of time, and for a thread dump.
#pragma once

#include "daemon/host/host.h"
#include "daemon/model/recording.h"
#include "daemon/model/thread_dump.h"

namespace ocs {

// Samples the target until `control` says to stop.
[[nodiscard]] Recording record(Host& host, const Settings& settings, const Target& target,
                               RecordingControl& control);

// Samples each thread of the target once, whether it runs or waits.
[[nodiscard]] ThreadDump dump_threads(Host& host, const Settings& settings, const Target& target);

}  // namespace ocs
