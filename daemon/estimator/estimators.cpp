#include "daemon/estimator/estimators.h"

#include <cmath>
#include <utility>

namespace ocs {

// The smoothed allocation rate and minor cycle length only steer which word is watched, so they
// cause no bias. Both rise faster than they fall, as an underestimate gives larger weights.
void MinorEstimator::observe(const HeapState& before, const HeapState& after, Time elapsed) {
  const auto words = static_cast<double>(growth(before.minor(), after.minor()));
  words_ += words;
  represented_words_ += words * scale_;

  // young_ptr is read at timer samples, so it can be 1 ms stale. The moving average therefore has a
  // lower gain for intervals under 3 ms.
  const double trust = std::min(static_cast<double>(elapsed) / (3 * kMillisecond), 1.0);
  const double pace = words / static_cast<double>(elapsed + 1);
  words_per_ns_ += (pace - words_per_ns_) * trust * (pace > words_per_ns_ ? 0.5 : 0.1);
  if (const auto cycles = growth(before.minor_collections, after.minor_collections)) {
    const double in_cycle =
        static_cast<double>(growth(before.minor_before_cycle, after.minor_before_cycle)) /
        static_cast<double>(cycles);
    words_in_cycle_ += (in_cycle - words_in_cycle_) * (in_cycle > words_in_cycle_ ? 1 : 0.25);
  }
}

ocs_watch MinorEstimator::choose(const HeapState& state, Time length, Random& random) {
  // The allocation expected in a time slice has two floors. Below them, a sudden burst would get a
  // huge weight, or more samples would await one minor collection than the BPF map can hold.
  constexpr double kFewestWords = 32768;
  constexpr double kMostSlicesInCycle = int{OCS_MAX_YOUNG_SAMPLES};
  const std::uint64_t heap_words = (state.young_end - state.young_start) / 8;
  const double expected = std::max({words_per_ns_ * static_cast<double>(length), kFewestWords,
                                    static_cast<double>(heap_words) / kMostSlicesInCycle});
  const std::uint64_t used = (state.young_end - state.young_pointer) / 8;
  const double cycle_words = words_in_cycle_ == 0
                                 ? static_cast<double>(heap_words)
                                 : std::max(words_in_cycle_, static_cast<double>(used));
  // If a time slice spans much of a minor cycle, every word is about as likely to be allocated.
  const auto [from_top, probability] = 3 * expected >= cycle_words
                                           ? even_.choose(heap_words, cycle_words, random)
                                           : choose_ahead(heap_words, used, expected, random);
  return {state.young_end - 8 * (from_top + 1),
          static_cast<std::uint64_t>(std::llround(8 * scale_ / probability)),
          from_top < used ? state.cycle : ~state.cycle};
}

void MajorEstimator::note_on(Time time, double counted, double seen) {
  counted -= std::exchange(counted_before_, counted);
  seen -= std::exchange(seen_before_, seen);
  if (off_from_ != 0 && seen > 0) {
    corrections_.push_back({on_from_, off_from_, std::max(counted / seen, 1.0)});
    last_seen_ = seen;
  } else if (off_from_ != 0 && last_seen_ > 0) {
    // The breakpoint saw no allocation, perhaps as the thread was off the CPU, so the bytes that
    // the runtime counted go to the previous correction.
    corrections_.back().factor += std::max(counted, 0.0) / last_seen_;
  }
  on_from_ = time;
  off_from_ = 0;
}

}  // namespace ocs
