// Makes a profile from the service's history. Gaps in the history become caveats. The service sends
// its rows as they are, so a large export costs the client's memory and time.
#pragma once

#include "daemon/model/batch.h"
#include "daemon/protocol/request.h"

namespace ocs {

[[nodiscard]] Batch fetch_batch(const std::string& socket, const Request& request);
[[nodiscard]] Profile profile_of_history(Batch batch, const Settings& settings);

}  // namespace ocs
