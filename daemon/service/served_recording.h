// Makes a recording for a client of the service, with BPF programs of its own.
#pragma once

#include "daemon/protocol/connection.h"
#include "daemon/protocol/request.h"
#include "daemon/snapshot/take_snapshot.h"

namespace ocs {

// Sends this process's warnings to the client from now on, and not to the service's log.
void forward_warnings(const Connection& client);

void serve_recording(const RecordRequest& request, const Connection& client,
                     const SnapshotContext& context);

}  // namespace ocs
