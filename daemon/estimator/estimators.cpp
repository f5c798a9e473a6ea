#include "daemon/estimator/estimators.h"

#include <algorithm>
#include <cmath>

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
  // A server's pauses say nothing of how much its next request will allocate.
  if (words != 0)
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
  constexpr double kFewestWords = 8192;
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

void MajorEstimator::note_on(Time time, const Counts& counts) {
  const Counts& before = current_.counts;
  const double counted = counts.counted;
  // During a minor collection, the runtime's count includes the words promoted so far. The true
  // count never falls, so each reading is an upper bound for all the earlier ones.
  for (auto span = spans_.rbegin(); span != spans_.rend() && span->counted_to > counted; ++span) {
    span->counted_from = std::min(span->counted_from, counted);
    span->counted_to = counted;
  }
  // OCaml 4 counts a value's bytes before it reads them, so its first tick can be a span later.
  const bool has_unmarshalled = counts.unmarshalling != before.unmarshalling;
  if (!spans_.empty() && spans_.back().end == current_.on)
    spans_.back().has_unmarshalled |= has_unmarshalled;
  if (current_.off != 0) {
    spans_.push_back({current_.on, current_.off, std::min(before.counted, counted), counted,
                      counts.seen - before.seen, counts.trap_ns - before.trap_ns, time,
                      has_unmarshalled});
  }
  current_ = {time, 0, counts};
}

// The runtime's count includes what was unmarshalled, so then only the time says how many blocks
// were missed. The program makes no progress in its traps, which may take most of a time slice.
double MajorEstimator::Span::bytes_by_time() const {
  constexpr double kLeastRunning = 0.05;
  const auto on_ns = static_cast<double>(off - on + 1);
  return seen *
         (1 + static_cast<double>(end - off) / std::max(on_ns - trap_ns, kLeastRunning * on_ns));
}

std::vector<Correction> MajorEstimator::corrections() const {
  std::vector<Correction> corrections;
  double last_seen = 0;
  for (const Span& span : spans_) {
    const double all = span.counted_to - span.counted_from;
    const double counted = span.has_unmarshalled ? std::min(span.bytes_by_time(), all) : all;
    if (span.seen > 0) {
      corrections.push_back({span.on, span.off, std::max(counted / span.seen, 1.0), all});
      last_seen = span.seen;
    } else if (last_seen > 0) {
      // The breakpoint saw no allocation, perhaps as the thread was off the CPU, so the bytes that
      // the runtime counted go to the previous correction.
      corrections.back().factor += counted / last_seen;
      corrections.back().bytes += counted;
    }
  }
  return corrections;
}

}  // namespace ocs
