#include "daemon/estimator/heap_counter.h"

#include <utility>

namespace ocs {

HeapCounter::HeapCounter(const HeapState& state, Time time)
    : state_(state),
      read_at_(time),
      cycle_first_read_at_(time),
      unwatched_in_cycle_(state.minor() - state.minor_before_cycle) {}

void HeapCounter::update(HeapState state, Time from, Time to, bool trusts_pointer,
                         HeapReading& totals) {
  // A timer sample's young_ptr belongs to this minor cycle if the cycle was seen both before and
  // after the sample.
  if (state.cycle == state_.cycle && state.young_end == state_.young_end) {
    state.young_pointer = std::min(state.young_pointer, state_.young_pointer);
    if ((pointer_.time > cycle_first_read_at_ || trusts_pointer) &&
        pointer_.value >= state.young_start)
      state.young_pointer = std::min(state.young_pointer, pointer_.value);
  } else {
    cycle_first_read_at_ = to;
  }
  const std::uint64_t minor = growth(state_.minor(), state.minor());
  std::uint64_t promoted = growth(state_.promoted, state.promoted);
  if (unwatched_in_cycle_ && promoted != 0) {
    // The first minor collection also promotes blocks from before the heap was watched, so their
    // share is left out.
    const auto collected = static_cast<double>(
        std::max<std::uint64_t>(growth(state_.minor_before_cycle, state.minor_before_cycle), 1));
    const double unwatched =
        static_cast<double>(*std::exchange(unwatched_in_cycle_, std::nullopt)) / collected;
    promoted =
        static_cast<std::uint64_t>(static_cast<double>(promoted) * std::max(1 - unwatched, 0.0));
  }
  // During a minor collection, the words promoted so far look like direct major allocation. The
  // error cancels out once the collection ends.
  const bool restarted = state.minor_before_cycle < state_.minor_before_cycle;
  const auto direct = [](const HeapState& each) {
    return 8 * static_cast<std::int64_t>(each.major - each.promoted);
  };
  const std::int64_t major = restarted ? 0 : direct(state) - direct(state_);
  major_bytes_ += major;
  state_ = state;
  read_at_ = from;
  totals.time = from;
  totals.minor += 8 * minor;
  totals.promoted += 8 * promoted;
  totals.major += major;
  totals.minor_collections +=
      growth(std::exchange(totals.runtime_minor_collections, state.minor_collections),
             state.minor_collections);
  totals.major_collections +=
      growth(std::exchange(totals.runtime_major_collections, state.major_collections),
             state.major_collections);
}

}  // namespace ocs
