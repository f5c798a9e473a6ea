// Names the frames of a finished batch that have no symbol, from the debug files that only the user
// can get: private ones, and debuginfod's. So no recording waits for the network, and the service
// needs neither that nor the user's permissions.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

// Private debug files are searched only for a batch of the service, and debuginfod is asked only if
// $DEBUGINFOD_URLS is set. A failure is only a warning.
void add_missing_names(Batch& batch, bool is_from_service);

}  // namespace ocs
