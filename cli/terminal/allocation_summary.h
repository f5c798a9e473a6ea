// Prints the part of a recording's summary that --alloc adds.
#pragma once

#include "daemon/model/statistics.h"

namespace ocs {

void print_allocation_summary(const Profile& profile, const Statistics& statistics);

}  // namespace ocs
