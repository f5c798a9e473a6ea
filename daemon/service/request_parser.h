// Parses a client's request in a short-lived process with no privileges, as any user can send one.
#pragma once

#include "daemon/protocol/request.h"

namespace ocs {

// The caller must have only one thread, since the parser is forked. Throws if the request is bad.
[[nodiscard]] Request parse_request_in_sandbox(std::string_view line);

}  // namespace ocs
