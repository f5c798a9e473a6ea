#include "daemon/snapshot/peak_schedule.h"

#include <algorithm>

namespace ocs {
namespace {

// Optional snapshots hold the process for at most a twentieth of its time.
constexpr Time kRunPerHold = 20;
// Growth has ended once the resident size has stood still for this many times the last hold.
constexpr Time kStillPerHold = 5;
constexpr int kMaxDoublings = 20;

std::uint64_t step_above(std::uint64_t bytes) {
  return static_cast<std::uint64_t>(static_cast<double>(bytes) * PeakSchedule::kGrowthStep);
}

}  // namespace

bool PeakSchedule::observe(const Reading& reading) {
  const auto [now, resident, allocated] = reading;
  if (resident > highest_.resident + highest_.resident / 200) highest_ = reading;
  lowest_ = std::min(lowest_, resident);
  if (resident >= next_step_) return true;
  if (awaits_plateau_ && resident > last_.resident + last_.resident / 100 &&
      now >= highest_.time + std::max(kShortestInterval, kStillPerHold * last_hold_ns_))
    return true;
  if (kRunPerHold * optional_ns_ > now - start_) return false;
  return now >= last_.time + interval_ ||
         resident >= std::max(kFirstStepBytes, step_above(lowest_)) ||
         allocated >= last_.allocated + (allowance_ << unchanged_);
}

void PeakSchedule::note_snapshot(const Reading& reading, Time hold_ns) {
  const bool has_grown = reading.resident >= next_step_;
  if (has_grown) next_step_ = step_above(reading.resident);
  if (!has_grown && !awaits_plateau_) optional_ns_ += hold_ns;
  awaits_plateau_ = has_grown;
  interval_ = std::max({kShortestInterval, kRunPerHold * hold_ns, has_grown ? 0 : 2 * interval_});
  if (reading.allocated >= last_.allocated + (allowance_ << unchanged_))
    unchanged_ = std::min(unchanged_ + 1, kMaxDoublings);
  last_ = reading;
  last_hold_ns_ = hold_ns;
  highest_.time = reading.time;
  lowest_ = reading.resident;
}

void PeakSchedule::note_result(std::uint64_t retained, std::uint64_t most_before) {
  const auto [smaller, larger] = std::minmax({retained, last_retained_});
  if (larger > step_above(smaller)) unchanged_ = 0;
  if (retained > step_above(most_before))
    interval_ = std::max(kShortestInterval, kRunPerHold * last_hold_ns_);
  allowance_ = std::max(kFirstStepBytes, step_above(std::max(retained, most_before)) - retained);
  last_retained_ = retained;
}

}  // namespace ocs
