// What a recording lacks. The summary warns of each, and the profile keeps them for its readers.
#pragma once

#include "daemon/session/statistics.h"

namespace ocs {

[[nodiscard]] std::vector<Error> caveats_of(const Statistics& statistics);

}  // namespace ocs
