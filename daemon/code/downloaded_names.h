// Names the frames that have no symbol from the debug files that debuginfod has. It works on a
// finished batch, so that no recording waits for the network, and the service never needs it.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

// Does nothing unless $DEBUGINFOD_URLS is set. A failure is only a warning.
void add_downloaded_names(Batch& batch);

}  // namespace ocs
