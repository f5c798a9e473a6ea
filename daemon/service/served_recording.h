// Makes a recording for a client of the service, with BPF programs of its own.
#pragma once

#include "daemon/access/access.h"
#include "daemon/protocol/connection.h"
#include "daemon/protocol/request.h"

namespace ocs {

void serve_recording(const RecordRequest& request, const Connection& client, const Access& access);

}  // namespace ocs
