#include "daemon/estimator/estimators.h"

#include <cmath>
#include <utility>

namespace ocs {

// The pace and the length of a pass only steer the choice of words, so their smoothing cannot bias
// the estimate. Both rise faster than they fall, as a guess that is too low gives larger weights.
void MinorEstimator::observe(const HeapState& before, const HeapState& after, Time elapsed) {
  const auto words = static_cast<double>(growth(before.minor(), after.minor()));
  words_ += words;
  represented_words_ += words * scale_;

  // The pointer can be a tick of the timer old, so a time of under three ticks says less.
  const double trust = std::min(static_cast<double>(elapsed) / (3 * kMillisecond), 1.0);
  const double pace = words / static_cast<double>(elapsed + 1);
  words_per_ns_ += (pace - words_per_ns_) * trust * (pace > words_per_ns_ ? 0.5 : 0.1);
  if (const auto passes = growth(before.minor_collections, after.minor_collections)) {
    const double in_cycle =
        static_cast<double>(growth(before.minor_before_cycle, after.minor_before_cycle)) /
        static_cast<double>(passes);
    words_in_cycle_ += (in_cycle - words_in_cycle_) * (in_cycle > words_in_cycle_ ? 1 : 0.25);
  }
}

ocs_watch MinorEstimator::choose(const HeapState& state, Time length, Random& random) {
  // To expect fewer words would give a sudden burst a huge weight, or would leave more samples to
  // await one collection than the kernel has room for.
  constexpr double kFewestWords = 32768;
  constexpr double kMostSlicesInCycle = int{OCS_MAX_YOUNG_SAMPLES};
  const std::uint64_t heap_words = (state.young_end - state.young_start) / 8;
  const double expected = std::max({words_per_ns_ * static_cast<double>(length), kFewestWords,
                                    static_cast<double>(heap_words) / kMostSlicesInCycle});
  const std::uint64_t used = (state.young_end - state.young_pointer) / 8;
  const double cycle_words = words_in_cycle_ == 0
                                 ? static_cast<double>(heap_words)
                                 : std::max(words_in_cycle_, static_cast<double>(used));
  // If a slice covers much of a pass, every word is about as likely to be reached.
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
    // The thread may not have had the CPU while the breakpoint was on.
    corrections_.back().factor += std::max(counted, 0.0) / last_seen_;
  }
  on_from_ = time;
  off_from_ = 0;
}

}  // namespace ocs
