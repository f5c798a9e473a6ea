// Serves one request. Each has a process of its own, so that no client can hold up another.
#pragma once

#include "daemon/service/listener.h"

namespace ocs {

// Each sends all but the "end" message, or throws.
void serve_export(const ClientRequest& client, bool is_reader, const std::string& state_directory,
                  const Channel& control);
void serve_recording(const ClientRequest& client);
void serve_heap(const ClientRequest& client);

}  // namespace ocs
