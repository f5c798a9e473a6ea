// Talks to systemd. Its library depends on five others, so it is loaded only where systemd has set
// the variable that a call needs.
#pragma once

#include "symbolizer/base/fd.h"

namespace ocs {

// Sends a state such as "READY=1" to the service manager, if there is one.
void notify_systemd(const char* state);

// Returns the socket that systemd listens on for this service, if there is one.
[[nodiscard]] Fd take_activated_socket();

}  // namespace ocs
