// Each call is served by a process of its own, so that no client can hold up another.
#pragma once

#include "daemon/service/door.h"

namespace ocs {

// Both send all but the "end" message, or throw.
void serve_export(const Call& call, const std::string& state_directory, const Channel& control);
void serve_recording(const Call& call);

}  // namespace ocs
