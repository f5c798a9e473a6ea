// The result of a heap snapshot, in the form that the socket carries.
#pragma once

#include "daemon/model/batch.h"
#include "symbolizer/model/type_coverage.h"

namespace ocs {

// When the snapshot of a command is taken.
enum class SnapshotMoment : std::uint8_t { kPeak, kExit };
inline constexpr std::array kSnapshotMomentNames = {"peak", "exit"};

struct HeapSummary {
  std::uint64_t reached_bytes = 0;  // The size of the reached blocks, without their buffers.
  std::uint64_t blocks = 0;
  std::uint64_t major_bytes = 0;
  std::uint64_t minor_bytes = 0;
  std::uint64_t buffer_bytes = 0;  // The resident memory outside the heap that reached blocks own.
  std::uint64_t bigarray_bytes = 0;
  std::uint64_t resident_bytes = 0;
  Time pause_ns = 0;  // How long threads were held, over all snapshots.
  bool at_exit = false;
  std::vector<SourceFrame> stack{};  // Where the program was, innermost function first.
  // Of a command, this is the largest of `snapshots`, and was taken `elapsed_ns` after the start.
  std::uint32_t snapshots = 0;
  Time elapsed_ns = 0;
  TypeCoverage types{};
};

struct SnapshotResult {
  Batch batch;  // The batch has one process, whose stacks are chains of retainers.
  HeapSummary summary;
};

// Returns a frame as in "Main.run (main.ml:12)".
[[nodiscard]] std::string show_frame(const SourceFrame& frame);

[[nodiscard]] Profile profile_of_snapshot(SnapshotResult snapshot);

}  // namespace ocs
