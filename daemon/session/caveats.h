// What a recording lacks. The summary warns of each, and the profile keeps them for its readers.
#pragma once

#include "daemon/session/statistics.h"
#include "daemon/sources/cpu_time_check.h"

namespace ocs {

[[nodiscard]] std::vector<Error> caveats_of(const Statistics& statistics);
// Names the processes with the largest differences, and counts the rest.
[[nodiscard]] std::vector<Error> caveats_of(std::vector<CpuTimeMismatch> mismatches);

}  // namespace ocs
