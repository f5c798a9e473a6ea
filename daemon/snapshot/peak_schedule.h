// Decides when to take the snapshots of one process, among which the peak of its heap is sought.
#pragma once

#include "symbolizer/base/time.h"

namespace ocs {

// Only a snapshot shows how much is live. The resident size bounds that from above, so there is a
// snapshot at each step of growth, and one where growth ends. Live data can also grow into free
// space. Snapshots for that are optional, and have a budget of time.
class PeakSchedule {
 public:
  // A growing heap is caught at 85% of its peak or more, and copied 6.6 times over in all.
  static constexpr double kGrowthStep = 1.18;

  struct Reading {
    Time time = 0;
    std::uint64_t resident = 0;
    std::uint64_t allocated =
        0;  // The bytes that the process has ever allocated in its major heap.
  };

  explicit PeakSchedule(Time start) : start_(start), last_{start} {}

  // Notes a reading of the process, and returns whether a snapshot is due.
  [[nodiscard]] bool observe(const Reading& reading);
  // Notes an attempt that has ended at `reading`, and that held the process for `hold_ns`.
  void note_snapshot(const Reading& reading, Time hold_ns);
  // Notes how much the last snapshot has reached, and the most that any before it had.
  void note_result(std::uint64_t retained, std::uint64_t most_before);

 private:
  static constexpr std::uint64_t kFirstStepBytes = 8 << 20;
  static constexpr Time kShortestInterval = 50 * kMillisecond;

  const Time start_;
  Reading last_;  // The reading at the last snapshot.
  Time last_hold_ns_ = 0;
  std::uint64_t last_retained_ = 0;
  std::uint64_t next_step_ = kFirstStepBytes;
  Reading highest_;           // The latest reading that was a new high.
  std::uint64_t lowest_ = 0;  // The least resident size since the last snapshot.
  bool awaits_plateau_ = false;

  // An optional snapshot is due after an interval, or once enough has been allocated for a new
  // peak. Each doubles when the snapshot that it has called for finds the heap unchanged.
  Time interval_ = kShortestInterval;
  std::uint64_t allowance_ = kFirstStepBytes;
  int unchanged_ = 0;
  Time optional_ns_ = 0;
};

}  // namespace ocs
