// The Host that talks to the running kernel. Only this folder links libbpf and opens perf events.
#pragma once

#include <memory>

#include "daemon/access/access.h"
#include "daemon/host/host.h"

namespace ocs {

// Creates a LiveHost. Also raises our priority and our limit on open files, which a child that is
// forked later would inherit.
[[nodiscard]] std::unique_ptr<Host> open_live_host(const Settings& settings, const Access& access);

}  // namespace ocs
