// Makes a profile from the service's history. Gaps in the history become caveats. The service sends
// its rows as they are, so a large export costs the client's memory and time.
#pragma once

#include "daemon/protocol/request.h"

namespace ocs {

[[nodiscard]] Profile fetch_history(const std::string& socket, const Request& request);

}  // namespace ocs
