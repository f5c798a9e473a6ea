// Prints the summary at the end of a recording or a heap snapshot.
#pragma once

#include <string>

#include "daemon/model/heap_snapshot.h"
#include "daemon/model/statistics.h"

namespace ocs {

void print_summary(const Profile& profile, const Statistics& statistics, const std::string& path,
                   std::uint64_t bytes);
void print_heap_summary(const Profile& snapshot, const HeapSummary& heap, const std::string& path,
                        std::uint64_t bytes);

}  // namespace ocs
