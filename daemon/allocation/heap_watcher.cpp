#include "daemon/allocation/heap_watcher.h"

#include <cmath>

namespace ocs {
namespace {

// A move stops and starts the watchpoint on the thread's CPU. In a virtual machine that takes four
// traps' time, and the caches and predictors that it disturbs take more.
constexpr double kTrapsPerMove = 6;
// What each cost may come to, in multiples of --max-overhead.
constexpr double kMovesBudget = 0.4;
constexpr double kMinorTrapsBudget = 0.6;
constexpr double kSlowingBudget = 0.75;
constexpr double kMajorTrapsBudget = 0.25;
constexpr Time kShortestTurn = kMillisecond;
constexpr Time kLongestTurn = 50 * kMillisecond;
// To expect less would give a sudden burst a huge weight, and too many samples would await a
// collection.
constexpr double kFewestExpectedWords = 32768;
constexpr double kMostTurnsInPass = int{OCS_MAX_YOUNG_SAMPLES} / 2.0;

Time turn_length(double ns) {
  return std::clamp(static_cast<Time>(ns), kShortestTurn, kLongestTurn);
}

std::uint64_t growth(std::uint64_t before, std::uint64_t after) {
  return after - std::min(before, after);
}

std::int64_t straight_to_major(const HeapState& state) {
  return static_cast<std::int64_t>(state.major - state.promoted);
}

}  // namespace

HeapWatcher::HeapWatcher(Watching& watching, const Runtime& runtime, Pid pid, std::uint64_t address,
                         std::uint32_t index, const HeapState& state)
    : watching_(watching),
      runtime_(runtime),
      pid_(pid),
      address_(address),
      index_(index),
      shared_(watching.sampler.heaps()[index]),
      state_(state),
      unwatched_in_pass_(state.minor() - state.minor_before_pass),
      counted_major_(straight_to_major(state)),
      minor_{Duty({kMinorTrapsBudget * watching.budget, kSlowingBudget * watching.budget},
                  watching.random)},
      major_{Duty({.traps = kMajorTrapsBudget * watching.budget}, watching.random)} {
  shared_ = {};
  shared_.young_pointer = address + 8 * runtime.layout->young_pointer;
  shared_.minor_words = address + 8 * runtime.layout->minor_words;
  watching_.sampler.index_heap({pid_, address_}, index_);
}

HeapWatcher::~HeapWatcher() {
  keep_threads({});
  watching_.sampler.forget_heap({pid_, address_});
}

void HeapWatcher::add_thread(Pid thread) {
  using On = Breakpoint::On;
  const Sampler::AllocationPrograms programs = watching_.sampler.allocation_programs();
  const auto watchpoint = [&] {
    return Breakpoint(thread, On::kWrite, state_.young_start, programs.on_minor_write);
  };
  threads_.emplace(thread, ThreadBreakpoints{
                               {watchpoint(), watchpoint()},
                               Breakpoint(thread, On::kExecution, runtime_.symbols.after_collection,
                                          programs.after_collection),
                               Breakpoint(thread, On::kExecution, runtime_.symbols.allocate_major,
                                          programs.on_major_allocation)});
  watching_.sampler.index_heap({pid_, thread}, index_);
  all_threads_.push_back(thread);
  next_minor_turn_ = next_major_turn_ = 0;
}

bool HeapWatcher::keep_threads(const std::vector<Pid>& living) {
  std::erase_if(threads_, [&](const auto& entry) {
    if (std::ranges::binary_search(living, entry.first)) return false;
    watching_.sampler.forget_heap({pid_, entry.first});
    return true;
  });
  return !threads_.empty();
}

void HeapWatcher::note_tick(Time time, std::uint64_t young_pointer) {
  tick_time_ = time;
  tick_pointer_ = young_pointer;
}

void HeapWatcher::read_counts(HeapReading& totals) {
  const Time time = now();
  std::optional<HeapState> state;
  for (auto thread = threads_.begin(); !state && thread != threads_.end(); ++thread)
    state = read_heap_state(thread->first, runtime_, address_);
  if (!state) return;
  // A tick's pointer is of this pass if it came between two readings of it. The first is trusted,
  // as a word that is wrongly taken for allocated is only missed once.
  if (state->pass == state_.pass && state->young_end == state_.young_end) {
    state->young_pointer = std::min(state->young_pointer, state_.young_pointer);
    if ((tick_time_ > pass_first_read_at_ || moves_ == 0) && tick_pointer_ >= state->young_start)
      state->young_pointer = std::min(state->young_pointer, tick_pointer_);
  } else {
    pass_first_read_at_ = now();
  }
  const std::uint64_t minor = growth(state_.minor(), state->minor());
  std::uint64_t promoted = growth(state_.promoted, state->promoted);
  if (unwatched_in_pass_ && promoted != 0) {
    // Some of what the first collection promotes was allocated before we watched.
    const auto collected = static_cast<double>(
        std::max<std::uint64_t>(growth(state_.minor_before_pass, state->minor_before_pass), 1));
    const double unwatched =
        static_cast<double>(*std::exchange(unwatched_in_pass_, std::nullopt)) / collected;
    promoted =
        static_cast<std::uint64_t>(static_cast<double>(promoted) * std::max(1 - unwatched, 0.0));
  }
  // In the middle of a collection, what it has promoted so far looks like this too, until it ends.
  const bool restarted = state->minor_before_pass < state_.minor_before_pass;
  const std::int64_t major =
      straight_to_major(*state) - std::exchange(counted_major_, straight_to_major(*state));
  words_ += static_cast<double>(minor);
  represented_words_ += static_cast<double>(minor) * watched_scale_;
  totals.time = time;
  totals.minor += 8 * minor;
  totals.promoted += 8 * promoted;
  totals.major += restarted ? 0 : 8 * major;
  totals.minor_collections +=
      growth(std::exchange(totals.runtime_minor_collections, state->minor_collections),
             state->minor_collections);
  totals.major_collections +=
      growth(std::exchange(totals.runtime_major_collections, state->major_collections),
             state->major_collections);

  const double pace = static_cast<double>(minor) / static_cast<double>(time - read_at_ + 1);
  const double trust = std::min(static_cast<double>(time - read_at_) / (3 * kMillisecond), 1.0);
  words_per_ns_ += (pace - words_per_ns_) * trust * (pace > words_per_ns_ ? 0.5 : 0.1);
  if (const auto passes = growth(state_.minor_collections, state->minor_collections)) {
    const double words =
        static_cast<double>(growth(state_.minor_before_pass, state->minor_before_pass)) /
        static_cast<double>(passes);
    words_in_pass_ += (words - words_in_pass_) * (words > words_in_pass_ ? 1 : 0.25);
  }
  state_ = *state;
  read_at_ = time;
}

HeapWatcher::Correction HeapWatcher::finish() {
  end_major_cycle();
  return {all_threads_,
          {created_at_, now(), represented_words_ == 0 ? 1 : words_ / represented_words_},
          std::move(major_stretches_)};
}

// A walk costs the program about as much again, in what it pushes out of the caches.
Duty::Cost HeapWatcher::in_ns(const ocs_trap_costs& costs) const {
  return {static_cast<double>(costs.count * watching_.trap_ns + 2 * costs.bpf_ns),
          static_cast<double>(costs.slowed_ticks * watching_.interval)};
}

double HeapWatcher::cost_ns() const {
  const Duty::Cost minor = in_ns(shared_.minor_traps);
  return minor.traps + minor.slowing + in_ns(shared_.major_traps).traps +
         static_cast<double>(2 * moves_ * watching_.trap_ns) * kTrapsPerMove;
}

void HeapWatcher::next_turn(Turn& turn, const ocs_trap_costs& costs) {
  const std::uint64_t ticks = ticks_since(turn.ticks_before);
  if (turn.scale != 0) {
    // With what has been spent since the last such turn, as it waited for its collection.
    const Duty::Cost spent = in_ns(costs);
    const Duty::Cost before = std::exchange(turn.spent_before, spent);
    turn.duty.observe({spent.traps - before.traps, spent.slowing - before.slowing},
                      static_cast<double>(ticks * watching_.interval));
  }
  turn.scale = turn.duty.next_turn();
  turn.start = now();
}

// Moves `mark` up to now.
std::uint64_t HeapWatcher::ticks_since(std::uint64_t& mark) const {
  const std::uint64_t ticks = shared_.ticks;
  return ticks - std::exchange(mark, ticks);
}

void HeapWatcher::place_watchpoints(Time length) {
  const std::uint64_t heap_words = (state_.young_end - state_.young_start) / 8;
  const double expected_words =
      std::max({words_per_ns_ * static_cast<double>(length), kFewestExpectedWords,
                static_cast<double>(heap_words) / kMostTurnsInPass});
  const std::uint64_t used = (state_.young_end - state_.young_pointer) / 8;
  const double pass_words = words_in_pass_ == 0
                                ? static_cast<double>(heap_words)
                                : std::max(words_in_pass_, static_cast<double>(used));
  for (std::size_t i = 0; i < 2; i++) {
    const auto [from_top, chance] =
        3 * expected_words >= pass_words
            ? even_.choose(heap_words, pass_words, watching_.random)
            : choose_ahead(heap_words, used, expected_words, watching_.random);
    const std::uint64_t address = state_.young_end - 8 * (from_top + 1);
    shared_.watches[2 * i + moves_ % 2] = {
        address, static_cast<std::uint64_t>(std::llround(8 * minor_.scale / (2 * chance))),
        from_top < used ? state_.pass : ~state_.pass};
    for (auto& [tid, thread] : threads_) thread.words.at(i).move(address);
  }
  moves_++;
}

// Returns how many ticks there have been since the last time.
std::uint64_t HeapWatcher::learn_how_busy() {
  const std::uint64_t ticks = ticks_since(ticks_at_last_look_);
  const Time time = now();
  const auto elapsed = static_cast<double>(time - std::exchange(last_look_, time) + 1);
  const double busy = static_cast<double>(ticks * watching_.interval) / elapsed;
  busy_ =
      std::clamp(busy_ + (busy - busy_) * std::min(elapsed / (100 * kMillisecond), 1.0), 0.05, 1.0);
  return ticks;
}

void HeapWatcher::turn_minor(HeapReading& totals) {
  // Without the true pointer, a write to a block that is already there could pass for its
  // allocation. The tick that found the heap may be from the middle of the program's start.
  if (tick_time_ < created_at_ && shared_.ticks * watching_.interval < 5 * kShortestTurn) {
    next_minor_turn_ = now() + (now() < created_at_ + 5 * kShortestTurn ? 1 : 5) * kShortestTurn;
    return;
  }
  // Watchpoints that stay where they are remain as fair as they were.
  if (learn_how_busy() == 0 && minor_.scale == 1 && now() < minor_.start + kSecond) {
    next_minor_turn_ = now() + 5 * kShortestTurn;
    return;
  }
  next_turn(minor_, shared_.minor_traps);
  const bool on = minor_.scale != 0;
  // Any change of a breakpoint may hold us up, so none comes between the counts and the
  // watchpoints.
  if (on) {
    for (auto& [tid, thread] : threads_) thread.collection.turn(true);
  }
  read_counts(totals);
  const bool was_on = std::exchange(watched_scale_, minor_.scale) != 0;
  shared_.watchpoints_on = on ? 1 : 0;

  // The less of the time the watchpoints are on, the shorter the turns: they move just as often,
  // and what the budget allows is spread over as many words.
  const double moves = 2 * kTrapsPerMove * static_cast<double>(watching_.trap_ns);
  const Time length =
      turn_length(moves * minor_.duty.share() / (kMovesBudget * watching_.budget) / busy_);
  next_minor_turn_ = now() + length;
  if (on) {
    place_watchpoints(length);
    // We lost the CPU during the moves, and more often than not with one of the two watchpoints
    // off.
    if (was_on && now() > read_at_ + kShortestTurn / 2) {
      watched_scale_ *= 2.0 / 3;
      read_counts(totals);
      watched_scale_ = minor_.scale;
    }
    return;
  }
  for (auto& [tid, thread] : threads_) {
    for (Breakpoint& word : thread.words) word.turn(false);
    thread.collection.turn(shared_.young_count != 0);
  }
}

void HeapWatcher::end_major_cycle() {
  const auto counted = 8 * static_cast<double>(counted_major_ - major_cycle_.counted_before);
  const auto seen = static_cast<double>(shared_.major_bytes - major_cycle_.seen_before);
  const bool had_gap = major_cycle_.off_from != 0;
  if (had_gap && seen > 0) {
    major_stretches_.push_back(
        {major_cycle_.start, major_cycle_.off_from, std::max(counted / seen, 1.0)});
    last_stretch_bytes_ = seen;
  } else if (had_gap && last_stretch_bytes_ > 0) {
    // The thread may not have had the CPU during that turn.
    major_stretches_.back().factor += std::max(counted, 0.0) / last_stretch_bytes_;
  }
  major_cycle_ = {now(), 0, counted_major_, shared_.major_bytes};
}

void HeapWatcher::turn_major(HeapReading& totals) {
  next_turn(major_, shared_.major_traps);
  const bool on = major_.scale != 0;
  if (on) {
    read_counts(totals);
    end_major_cycle();
  }
  for (auto& [tid, thread] : threads_) thread.major.turn(on);
  if (!on && major_cycle_.off_from == 0) major_cycle_.off_from = now();
  next_major_turn_ = now() + (major_.duty.share() < 1 ? 1 : 10) * kShortestTurn;
}

void HeapWatcher::turn(HeapReading& totals) {
  if (now() >= next_major_turn_) turn_major(totals);
  if (now() >= next_minor_turn_) turn_minor(totals);
}

}  // namespace ocs
