#include "daemon/sources/heap_watcher.h"

namespace ocs {
namespace {

// A move stops and starts the watchpoint on the thread's CPU. In a virtual machine that takes four
// traps' time, and the caches and predictors that it disturbs take more.
constexpr double kTrapsPerMove = 6;
// Allocation may cost twice --max-overhead in all, and these are the parts. The second and third
// share one part. They decide how many samples there are, and not what those stand for.
constexpr double kMovesBudget = 0.4;
constexpr double kMinorTrapsBudget = 0.95;
constexpr double kSlowingBudget = 0.85;
constexpr double kMajorTrapsBudget = 0.25;
constexpr Time kShortestSlice = kMillisecond;
constexpr Time kLongestSlice = 50 * kMillisecond;

}  // namespace

HeapWatcher::HeapWatcher(Watching& watching, const ProcessRuntime& runtime, Pid pid,
                         std::uint64_t address, std::uint32_t index, const HeapState& state)
    : watching_(watching),
      runtime_(runtime),
      pid_(pid),
      state_(address),
      shared_(watching.host, index, pid, runtime, address),
      counter_(state, created_at_),
      minor_{DutyCycle({kMinorTrapsBudget * watching.budget, kSlowingBudget * watching.budget},
                       watching.random)},
      major_{DutyCycle({kMajorTrapsBudget * watching.budget, watching.budget}, watching.random)} {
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
  // The first pointer is trusted, as a word that is wrongly taken for allocated is only missed
  // once.
  counter_.update(*state, time, now(), moves_ == 0, totals);
  minor_estimator_.observe(before, counter_.state(), elapsed);
}

void HeapWatcher::add_observations(HeapObservations& observations) {
  note_major_on();
  const auto corrections =
      std::make_shared<const HeapObservations::Corrections>(HeapObservations::Corrections{
          {created_at_, now(), minor_estimator_.correction()}, major_estimator_.corrections()});
  for (const Pid thread : all_threads_) observations.corrections.emplace(thread, corrections);
  const auto [samples, proven, proven_at] = shared_.survivors();
  for (std::size_t i = 0; i < samples.size(); i++)
    observations.lifetimes[{samples[i].time, pid_}] = {i < proven ? proven_at : 0, kForever};
}

// A walk costs the program about as much again, in what it pushes out of the caches.
DutyCycle::Cost HeapWatcher::in_ns(const ocs_trap_costs& costs) const {
  return {static_cast<double>(costs.count * watching_.trap_ns + 2 * costs.bpf_ns),
          static_cast<double>(costs.slowed_ticks * watching_.interval)};
}

double HeapWatcher::cost_ns() const {
  const DutyCycle::Cost minor = in_ns(shared_.counts().minor_traps);
  return minor.traps + minor.slowing + in_ns(shared_.counts().major_traps).traps +
         static_cast<double>(moves_ * watching_.trap_ns) * kTrapsPerMove;
}

void HeapWatcher::start_slice(Slice& slice, const ocs_trap_costs& costs) {
  const std::uint64_t ticks = take_ticks_since(slice.ticks_before);
  if (slice.scale != 0) {
    // The cost includes what was spent after the last such slice, while its samples awaited a
    // collection.
    const DutyCycle::Cost spent = in_ns(costs);
    const DutyCycle::Cost before = std::exchange(slice.spent_before, spent);
    slice.duty.observe({spent.traps - before.traps, spent.slowing - before.slowing},
                       static_cast<double>(ticks * watching_.interval),
                       static_cast<double>(now() - slice.start));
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
  const double share = static_cast<double>(ticks * watching_.interval) / elapsed;
  // The average is over 100 ms, and its floor keeps a slice from outlasting an idle program's
  // wake-up.
  load_.share = std::clamp(
      load_.share + (share - load_.share) * std::min(elapsed / (100 * kMillisecond), 1.0), 0.05,
      1.0);
}

void HeapWatcher::start_minor_slice(HeapReading& totals) {
  // Without the true pointer, a write to a block that is already there could pass for its
  // allocation. The tick that found the heap may be from the middle of the program's start.
  if (counter_.pointer_time() < created_at_ &&
      shared_.counts().ticks * watching_.interval < 5 * kShortestSlice) {
    minor_.next = now() + (now() < created_at_ + 5 * kShortestSlice ? 1 : 5) * kShortestSlice;
    return;
  }
  update_load();
  // Ticks come at random gaps, so only a long gap shows that the threads are idle.
  const bool idle = load_.time > load_.busy_at + 4 * watching_.interval;
  // A watchpoint that stays where it is remains as fair as it was.
  if (idle && minor_.scale == 1 && now() < minor_.start + kSecond) {
    minor_.next = now() + 5 * kShortestSlice;
    return;
  }
  start_slice(minor_, shared_.counts().minor_traps);
  const bool on = minor_.scale != 0;
  // Changing a breakpoint can block us, so none is changed between reading the counts and moving
  // the watchpoint.
  if (on) {
    for (auto& [tid, thread] : threads_) thread.collection.enable(true);
  }
  read_counts(totals);
  const bool was_on = minor_estimator_.scale() != 0;
  minor_estimator_.set_scale(minor_.scale);
  shared_.set_watchpoint_on(on);

  // Slices get shorter as the watchpoint is on for less of the time. It then moves
  // just as often, and the budget is spread over as many words.
  const double moves = kTrapsPerMove * static_cast<double>(watching_.trap_ns);
  const double affordable =
      moves * minor_.duty.share() / (kMovesBudget * watching_.budget) / load_.share;
  const Time length = std::clamp(static_cast<Time>(affordable), kShortestSlice, kLongestSlice);
  minor_.next = now() + length;
  if (on) {
    const ocs_watch watch = minor_estimator_.choose(counter_.state(), length, watching_.random);
    shared_.set_watch(moves_++ % OCS_WATCHES, watch);
    for (auto& [tid, thread] : threads_) thread.word.move(watch.address);
    // We lost the CPU during the move, which turns the watchpoint off for about two thirds of its
    // time.
    if (was_on && now() > counter_.read_at() + kShortestSlice / 2) {
      minor_estimator_.set_scale(minor_.scale / 3);
      read_counts(totals);
      minor_estimator_.set_scale(minor_.scale);
    }
    return;
  }
  for (auto& [tid, thread] : threads_) {
    thread.word.enable(false);
    thread.collection.enable(shared_.counts().young != 0);
  }
}

void HeapWatcher::note_major_on() {
  major_estimator_.note_on(now(), 8 * static_cast<double>(counter_.major_words()),
                           static_cast<double>(shared_.counts().major_bytes));
}

void HeapWatcher::start_major_slice(HeapReading& totals) {
  start_slice(major_, shared_.counts().major_traps);
  const bool on = major_.scale != 0;
  if (on) {
    read_counts(totals);
    note_major_on();
  }
  for (auto& [tid, thread] : threads_) thread.major.enable(on);
  if (!on) major_estimator_.note_off(now());
  major_.next = now() + (major_.duty.share() < 1 ? 1 : 10) * kShortestSlice;
}

Time HeapWatcher::poll(HeapReading& totals) {
  if (now() >= major_.next) start_major_slice(totals);
  if (now() >= minor_.next) start_minor_slice(totals);
  return std::min(minor_.next, major_.next);
}

}  // namespace ocs
