// Makes a recording for a client of the service, with BPF programs of its own.
#pragma once

#include "daemon/protocol/connection.h"
#include "daemon/protocol/request.h"
#include "daemon/snapshot/take_snapshot.h"

namespace ocs {

void serve_recording(const RecordRequest& request, const Connection& client,
                     const SnapshotContext& context);

}  // namespace ocs
