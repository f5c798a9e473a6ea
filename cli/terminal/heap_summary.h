// Prints what a heap snapshot has found, on standard error.
#pragma once

#include "daemon/model/heap_snapshot.h"

namespace ocs {

// `snapshot` was written to `path`, and took `bytes` there.
void print_heap_summary(const Profile& snapshot, const HeapSummary& heap, const std::string& path,
                        std::uint64_t bytes, std::span<const std::string> type_advice);

}  // namespace ocs
