// Names a finished batch's frames that have no symbol, from the user's private debug files and from
// debuginfod. Doing so afterwards means that no recording waits for the network, and that the
// service needs neither network access nor the user's permissions.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

// Names the batch's unnamed frames. If the service made the batch, the debug files that only this
// user can read are tried. If $DEBUGINFOD_URLS is set, its servers are asked. A failure is only a
// warning.
void add_missing_names(Batch& batch, bool is_from_service);

}  // namespace ocs
