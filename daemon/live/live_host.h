// The Host that talks to the running kernel.
#pragma once

#include <memory>

#include "daemon/host/host.h"
#include "daemon/snapshot/take_snapshot.h"

namespace ocs {

// Creates a LiveHost. Also raises our priority and our limit on open files, which a child that is
// forked later would inherit.
[[nodiscard]] std::unique_ptr<Host> open_live_host(const Settings& settings,
                                                   const SnapshotContext& context);

}  // namespace ocs
