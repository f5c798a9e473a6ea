// Decides when to take the snapshots of one process, among which the peak of its heap is sought.
#pragma once

#include <algorithm>

#include "symbolizer/base/time.h"

namespace ocs {

// Only a snapshot shows how much is live, and the resident size bounds that from above. So there is
// one at each step of resident growth. Live data can also grow into free space, so others follow at
// intervals that double while they find nothing larger.
class PeakSchedule {
 public:
  // A growing heap is caught at 85% of its peak or more, and copied 6.6 times over in all.
  static constexpr double kGrowthStep = 1.18;

  explicit PeakSchedule(Time start) : last_(start) {}

  [[nodiscard]] bool is_due(Time now, std::uint64_t resident) const {
    return resident >= next_step_ || now >= last_ + interval_;
  }

  // Notes an attempt that has ended at `now`, and that held the process for `hold_ns`.
  void note_snapshot(Time now, std::uint64_t resident, Time hold_ns) {
    const bool has_grown = resident >= next_step_;
    if (has_grown)
      next_step_ = static_cast<std::uint64_t>(static_cast<double>(resident) * kGrowthStep);
    last_ = now;
    least_interval_ = std::max(kShortestInterval, kRunPerHold * hold_ns);
    interval_ = has_grown ? least_interval_ : std::max(least_interval_, 2 * interval_);
  }

  // Notes how much the last snapshot has reached, and the most that any before it had.
  void note_result(std::uint64_t retained, std::uint64_t most_before) {
    if (retained > most_before + most_before / 20) interval_ = least_interval_;
  }

 private:
  static constexpr std::uint64_t kFirstStepBytes = 8 << 20;
  static constexpr Time kShortestInterval = 50 * kMillisecond;
  // Snapshots that no growth has called for hold the process for at most a twentieth of its time.
  static constexpr Time kRunPerHold = 20;

  std::uint64_t next_step_ = kFirstStepBytes;
  Time last_;
  Time least_interval_ = kShortestInterval;
  Time interval_ = kShortestInterval;
};

}  // namespace ocs
