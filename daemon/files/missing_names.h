// Names a finished batch's frames that have no symbol, from the user's private debug files and from
// debuginfod. Doing so afterwards means that no recording waits for the network, and that the
// service needs neither network access nor the user's permissions.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

// Private debug files are searched only for a batch of the service, and debuginfod is asked only if
// $DEBUGINFOD_URLS is set. A failure is only a warning.
void add_missing_names(Batch& batch, bool is_from_service);

}  // namespace ocs
