// Turns the analyser's tree of retainers into a batch.
#pragma once

#include "daemon/model/heap_snapshot.h"
#include "heap/snapshot.h"

namespace ocs {

// What is known of a copy, beside its contents.
struct CopyFacts {
  RecordedProcess process;
  std::uint64_t unix_ns = 0;
  Time hold_ns = 0;
  bool at_exit = false;
  std::vector<Diagnostic> diagnostics{};
};

// Makes a stack of each chain of retainers, with a sample for each of its sizes. Throws if the tree
// is malformed, as it comes from a process that has read untrusted memory.
[[nodiscard]] SnapshotResult result_of(heap::HeapSnapshot snapshot, CopyFacts facts);

}  // namespace ocs
