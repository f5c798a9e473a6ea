// Turns the readings of a process's memory into the counters of its track.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

// Returns the process's own counters, after those of its resident size, heap and allocation.
[[nodiscard]] std::vector<Counter> counters_of(const RecordedProcess& process);

}  // namespace ocs
