// The Host that talks to the running kernel. Only this folder links libbpf and opens perf events.
#pragma once

#include <memory>

#include "daemon/access/access.h"
#include "daemon/host/host.h"

namespace ocs {

// Also raises the process's priority and its limit on open files, which a child would inherit.
[[nodiscard]] std::unique_ptr<Host> open_live_host(const Settings& settings, const Access& access);

}  // namespace ocs
