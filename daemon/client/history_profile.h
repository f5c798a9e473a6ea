#pragma once

#include "daemon/service/request.h"

namespace ocs {

// Asks the service for a part of its history. Times that it knows nothing of become kCaveat
// figures. The service sends its rows as they are, so the memory and time of a large export are the
// client's.
[[nodiscard]] Profile fetch_history(const std::string& socket, const Request& request);

}  // namespace ocs
