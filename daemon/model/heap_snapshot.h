// The result of a heap snapshot, in the form that the socket carries.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

struct HeapSummary {
  std::uint64_t reached_bytes = 0;
  std::uint64_t blocks = 0;
  std::uint64_t major_bytes = 0;
  std::uint64_t minor_bytes = 0;
  std::uint64_t bigarray_bytes = 0;
  std::uint64_t resident_file_bytes = 0;
  std::uint64_t resident_bytes = 0;
  Time pause_ns = 0;  // How long the process was paused, or 0 if it was not.
};

struct SnapshotResult {
  Batch batch;  // The batch has one process, whose stacks are chains of retainers.
  HeapSummary summary;
};

[[nodiscard]] Profile profile_of_snapshot(SnapshotResult snapshot);

}  // namespace ocs
