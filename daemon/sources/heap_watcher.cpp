#include "daemon/sources/heap_watcher.h"

namespace ocs {
namespace {

// Moving a watchpoint costs about six traps. In a virtual machine, stopping and restarting it on
// the thread's CPU takes four, and the disturbed caches and predictors take the rest.
constexpr double kTrapsPerMove = 6;
// The budgets below are multiples of --max-overhead. They set the number of samples, and cause no
// bias. The minor heap gets what the fixed costs and the major heap leave of the first.
constexpr double kWholeBudget = 2.3;
constexpr double kMinorTrapsBudget = 2;
constexpr double kSlowingBudget = 1.6;
// Moves get what traps and slowing leave, up to this. Only a move gives an independent sample.
constexpr double kMovesBudget = 0.85;
// The major heap gets as large a part of this as it has of the allocated bytes.
constexpr double kMajorTrapsBudget = 1.2;
constexpr double kMarkingBudget = 0.5;
// Each heap gets at least this part of its budgets.
constexpr double kLeastMinorPart = 0.4;
constexpr double kLeastMajorPart = 1.0 / 6;
constexpr Time kShortestSlice = kMillisecond;
constexpr Time kLongestSlice = 50 * kMillisecond;
constexpr Time kMarkingPeriod = 100 * kMillisecond;

}  // namespace

HeapWatcher::HeapWatcher(Watching& watching, const ProcessRuntime& runtime, Pid pid,
                         std::uint64_t address, std::uint32_t index, std::uint32_t tracked_blocks,
                         const HeapState& state)
    : watching_(watching),
      runtime_(runtime),
      state_(address),
      shared_(watching.host, index, pid, runtime, address, tracked_blocks),
      counter_(state, created_at_),
      first_minor_words_(state.minor()),
      minor_{DutyCycle({kMinorTrapsBudget * watching.budget, kSlowingBudget * watching.budget},
                       watching.random)},
      major_{DutyCycle({kMajorTrapsBudget * watching.budget, watching.budget}, watching.random)},
      marking_{created_at_, created_at_ + kMarkingPeriod, state.major_collections} {
  shared_.add_key(state_);
}

HeapWatcher::~HeapWatcher() {
  keep_threads({});
  shared_.remove_key(state_);
}

void HeapWatcher::add_thread(Pid thread) {
  using enum BreakpointKind;
  const auto open = std::bind_front(&PerfEvent::breakpoint, std::ref(watching_.host), thread);
  const ocaml::RuntimeSymbols& symbols = runtime_.symbols;
  ThreadBreakpoints breakpoints{
      open(kWrite, counter_.state().young_start, "on_minor_write"),
      open(kExecution, symbols.after_collection, "after_collection"),
      open(kExecution, symbols.major_return != 0 ? symbols.major_return : symbols.allocate_major,
           "on_major_allocation"),
      open(kExecution, symbols.after_marking, "after_marking")};
  breakpoints.marking.enable(true);
  threads_.emplace(thread, std::move(breakpoints));
  shared_.add_key(thread);
  all_threads_.push_back(thread);
  minor_.next = major_.next = 0;
}

bool HeapWatcher::keep_threads(const std::vector<Pid>& living) {
  std::erase_if(threads_, [&](const auto& entry) {
    if (std::ranges::binary_search(living, entry.first)) return false;
    shared_.remove_key(entry.first);
    return true;
  });
  return !threads_.empty();
}

void HeapWatcher::read_counts(HeapReading& totals) {
  const Time time = now();
  std::optional<HeapState> state;
  for (auto thread = threads_.begin(); !state && thread != threads_.end(); ++thread)
    state = read_heap_state(std::bind_front(&Host::read_memory, &watching_.host, thread->first),
                            runtime_, state_);
  if (!state) return;
  const HeapState before = counter_.state();
  const Time elapsed = time - counter_.read_at();
  // Before the watchpoint's first move, the sampled young_ptr is trusted even if it may be stale.
  // At worst, a free word is taken for allocated and is missed once.
  counter_.update(*state, time, now(), moves_ == 0, totals);
  minor_estimator_.observe(before, counter_.state(), elapsed);
}

void HeapWatcher::stop(HeapReading& totals) {
  read_counts(totals);
  for (auto& [tid, thread] : threads_) {
    thread.word.enable(false);
    thread.major.enable(false);
  }
}

void HeapWatcher::add_observations(HeapObservations& observations) {
  note_major_on();
  const auto corrections =
      std::make_shared<const HeapObservations::Corrections>(HeapObservations::Corrections{
          {created_at_, now(), minor_estimator_.correction()}, major_estimator_.corrections()});
  for (const Pid thread : all_threads_) observations.corrections.emplace(thread, corrections);
}

// The time in BPF counts twice, as a stack walk costs the program as much again in cache misses.
double HeapWatcher::in_ns(const ocs_trap_costs& costs) const {
  return static_cast<double>(costs.count * watching_.trap_ns + 2 * costs.bpf_ns);
}

// Each context switch reloads the debug registers, which costs about as much as a trap.
double HeapWatcher::switching_ns(const ocs_heap_counts& counts) const {
  return in_ns({.count = counts.switches, .bpf_ns = 0});
}

double HeapWatcher::cost_ns() const {
  const ocs_heap_counts counts = shared_.counts();
  return in_ns(counts.minor_traps) + in_ns(counts.major_traps) + minor_.duty.slowed_ns() +
         switching_ns(counts) +
         busy_moves_ * static_cast<double>(watching_.trap_ns) * kTrapsPerMove;
}

// Only the watchpoint slows string instructions, so the other breakpoint has no `string_ticks`.
void HeapWatcher::start_slice(Slice& slice, const ocs_trap_costs& costs, std::uint64_t string_ticks,
                              double budget_part) {
  const auto time_of = [&](std::uint64_t ticks) {
    return static_cast<double>(ticks * watching_.interval);
  };
  const auto wall = static_cast<double>(now() - slice.start);
  DutyCycle::Slice ended{
      .wall = wall,
      .cpu = time_of(take_ticks_since(slice.ticks_before)),
      .strings = time_of(string_ticks - std::exchange(slice.string_ticks_before, string_ticks)),
      .idle = wall * load_.idle()};
  if (slice.scale == 0) {
    slice.duty.observe_baseline(ended);
  } else {
    // A slice's cost includes the traps since the previous enabled slice ended, while that slice's
    // samples awaited a minor collection.
    ended.traps = in_ns(costs) - slice.trap_ns_before;
    slice.trap_ns_before += ended.traps;
    ended.budget_part = budget_part;
    slice.duty.observe(ended);
  }
  slice.scale = slice.duty.next_slice();
  slice.start = now();
}

std::uint64_t HeapWatcher::take_ticks_since(std::uint64_t& mark) const {
  const std::uint64_t ticks = shared_.counts().ticks;
  return ticks - std::exchange(mark, ticks);
}

void HeapWatcher::update_load() {
  const std::uint64_t ticks = take_ticks_since(load_.ticks);
  const Time time = now();
  if (ticks != 0) load_.busy_at = time;
  const auto elapsed = static_cast<double>(time - std::exchange(load_.time, time) + 1);
  // The shares are averaged over 100 ms.
  const auto average = [&](double& share, double ns) {
    share += (ns / elapsed - share) * std::min(elapsed / (100 * kMillisecond), 1.0);
  };
  const ocs_heap_counts counts = shared_.counts();
  const double fixed_ns = in_ns({.count = 0, .bpf_ns = counts.tick_ns}) + switching_ns(counts);
  average(load_.running, static_cast<double>(ticks * watching_.interval));
  average(load_.queued,
          static_cast<double>(counts.queued_ns - std::exchange(load_.queued_ns, counts.queued_ns)));
  average(load_.fixed, fixed_ns - std::exchange(load_.fixed_ns, fixed_ns));
}

double HeapWatcher::minor_budget_part() const {
  const double others = load_.fixed / load_.basis() + major_.duty.spent();
  return std::max(1 - others / (kWholeBudget * watching_.budget), kLeastMinorPart);
}

double HeapWatcher::major_budget_part() const {
  const auto major = static_cast<double>(std::max<std::int64_t>(counter_.major_bytes(), 0));
  const auto minor = static_cast<double>(8 * growth(first_minor_words_, counter_.state().minor()));
  return std::max(major / (major + minor + 1), kLeastMajorPart);
}

// Timer ticks come at random intervals, so the threads count as idle only after four are missed. A
// server can handle many short requests between two ticks, which only its allocation shows.
bool HeapWatcher::is_idle(HeapReading& totals) {
  if (load_.time <= load_.busy_at + 4 * watching_.interval) return false;
  read_counts(totals);
  return counter_.state().minor() == minor_words_at_move_;
}

void HeapWatcher::start_minor_slice(HeapReading& totals) {
  // The watchpoint waits for a fresh young_ptr, or a write to an existing block could be taken for
  // an allocation. The tick that found the heap may be from the middle of the program's start-up.
  if (counter_.pointer_time() < created_at_ &&
      shared_.counts().ticks * watching_.interval < 5 * kShortestSlice) {
    minor_.next = now() + (now() < created_at_ + 5 * kShortestSlice ? 1 : 5) * kShortestSlice;
    return;
  }
  update_load();
  // While the threads are idle, the watchpoint stays where it is, which causes no bias.
  if (minor_.scale == 1 && now() < minor_.start + kSecond && is_idle(totals)) {
    minor_.next = now() + (now() < minor_.start + kLongestSlice ? 1 : 5) * kShortestSlice;
    return;
  }
  const ocs_heap_counts counts = shared_.counts();
  start_slice(minor_, counts.minor_traps, counts.string_ticks, minor_budget_part());
  const bool on = minor_.scale != 0;
  // Changing a breakpoint can block us, so none is changed between reading the counts and moving
  // the watchpoint.
  if (on) {
    next_promotion_check_ = kForever;
    for (auto& [tid, thread] : threads_) thread.collection.enable(true);
  }
  read_counts(totals);
  const bool was_on = minor_estimator_.scale() != 0;
  minor_estimator_.set_scale(minor_.scale);

  // Time slices shrink with the duty cycle, so that the watchpoint moves just as often, and the
  // budget is spread over as many distinct words. A move costs a thread only while that runs.
  const double move_ns =
      kTrapsPerMove * static_cast<double>(watching_.trap_ns) * load_.running / load_.basis();
  const double budget = watching_.budget * minor_.duty.budget_part();
  const double for_moves =
      std::min(kMovesBudget * budget, kWholeBudget * budget - minor_.duty.spent());
  const double affordable = move_ns * minor_.duty.share() / for_moves;
  const Time length = std::clamp(static_cast<Time>(affordable), kShortestSlice, kLongestSlice);
  minor_.next = now() + length;
  if (on) {
    const ocs_watch watch = minor_estimator_.choose(counter_.state(), length, watching_.random);
    shared_.set_watch(moves_++ % OCS_WATCHES, watch);
    for (auto& [tid, thread] : threads_) thread.word.move(watch.address);
    busy_moves_ += std::min(load_.running, 1.0);
    minor_words_at_move_ = counter_.state().minor();
    // A slow move means that we were preempted during it. The watchpoint is off for about two
    // thirds of a move, so the allocation in that time counts at a third of the scale.
    if (was_on && now() > counter_.read_at() + kShortestSlice / 2) {
      minor_estimator_.set_scale(minor_.scale / 3);
      read_counts(totals);
      minor_estimator_.set_scale(minor_.scale);
    }
    return;
  }
  for (auto& [tid, thread] : threads_) thread.word.enable(false);
  await_promotion();
}

// With the watchpoint off, minor collections must trap only until the last sample has been in one.
// The wait between checks doubles, as a large minor heap may not be collected for seconds.
void HeapWatcher::await_promotion() {
  const bool is_pending = shared_.counts().young != 0;
  for (auto& [tid, thread] : threads_) thread.collection.enable(is_pending);
  next_promotion_check_ =
      is_pending ? now() + (now() - minor_.start) + kShortestSlice / 2 : kForever;
}

void HeapWatcher::note_major_on() {
  const ocs_heap_counts counts = shared_.counts();
  major_estimator_.note_on(
      now(), {static_cast<double>(counter_.major_bytes()), static_cast<double>(counts.major_bytes),
              in_ns(counts.major_traps), counts.unmarshalling_ticks});
}

void HeapWatcher::start_major_slice(HeapReading& totals) {
  start_slice(major_, shared_.counts().major_traps, 0, major_budget_part());
  const bool on = major_.scale != 0;
  if (on) {
    read_counts(totals);
    note_major_on();
  }
  for (auto& [tid, thread] : threads_) thread.major.enable(on);
  if (!on) major_estimator_.note_off(now());
  major_.next = now() + (major_.duty.share() < 1 ? 1 : 10) * kShortestSlice;
}

// A tiny heap can have thousands of major cycles a second. The breakpoint after marking is then on
// for a tenth of the time, which is just to drop the tracked blocks that it has lost sight of.
void HeapWatcher::pace_marking() {
  const std::uint64_t cycles = counter_.state().major_collections;
  const bool is_too_costly =
      static_cast<double>(growth(std::exchange(marking_.cycles, cycles), cycles) *
                          watching_.trap_ns) >
      kMarkingBudget * watching_.budget *
          static_cast<double>(now() - std::exchange(marking_.start, now()));
  marking_.is_on = !is_too_costly || !marking_.is_on;
  marking_.next = now() + (is_too_costly && marking_.is_on ? kMarkingPeriod / 10 : kMarkingPeriod);
  for (auto& [tid, thread] : threads_) thread.marking.enable(marking_.is_on);
}

Time HeapWatcher::poll(HeapReading& totals) {
  if (now() >= marking_.next) pace_marking();
  if (now() >= major_.next) start_major_slice(totals);
  if (now() >= minor_.next) start_minor_slice(totals);
  if (now() >= next_promotion_check_) await_promotion();
  return std::min({minor_.next, major_.next, next_promotion_check_});
}

}  // namespace ocs
