#pragma once

#include "bpf/abi/heaps.h"
#include "daemon/allocation/breakpoint.h"
#include "daemon/allocation/chance.h"
#include "daemon/allocation/runtime.h"
#include "daemon/allocation/totals.h"
#include "daemon/capture/sampler.h"

namespace ocs {

// What all the heaps of a recording share.
struct Watching {
  Sampler& sampler;
  Time interval;
  double budget;  // A share of each heap's CPU time.
  Time trap_ns = 0;
  Random random{std::random_device()()};
};

// Samples one minor heap, and the threads that allocate in it. It acts at times that do not depend
// on the hits.
class HeapWatcher {
 public:
  HeapWatcher(Watching& watching, const Runtime& runtime, Pid pid, std::uint64_t address,
              std::uint32_t index, const HeapState& state);
  ~HeapWatcher();
  HeapWatcher(const HeapWatcher&) = delete;
  HeapWatcher& operator=(const HeapWatcher&) = delete;

  // Throws as a Breakpoint does.
  void add_thread(Pid thread);
  [[nodiscard]] bool has_thread(Pid thread) const { return threads_.contains(thread); }
  // `living` is sorted. Returns whether any thread is left.
  bool keep_threads(const std::vector<Pid>& living);

  // A tick of the timer, in the OCaml code of one of its threads.
  void note_tick(Time time, std::uint64_t young_pointer);

  [[nodiscard]] Time due() const { return std::min(next_minor_turn_, next_major_turn_); }
  // Adds what the runtime has counted since the last time.
  void turn(HeapReading& totals);
  void read_counts(HeapReading& totals);

  // A Duty can only guess how much is allocated while breakpoints are off. In the end the runtime's
  // counts tell, and these are the factors by which its threads' samples were short.
  struct Stretch {
    Time start;
    Time end;
    double factor;
  };
  struct Correction {
    std::vector<Pid> threads;
    Stretch minor;
    // Each turn that is on stands for those after it that are off: a loop of large allocations runs
    // many times faster without its traps, and other code does not.
    std::vector<Stretch> major;
  };
  [[nodiscard]] Correction finish();

  [[nodiscard]] std::uint32_t index() const { return index_; }
  [[nodiscard]] std::uint64_t heap_words() const { return state_.heap; }
  [[nodiscard]] std::uint64_t unfollowed() const { return shared_.unfollowed; }
  // In the program's time, by our estimate.
  [[nodiscard]] double cost_ns() const;

 private:
  struct ThreadBreakpoints {
    std::array<Breakpoint, 2> words;
    Breakpoint collection;
    Breakpoint major;
  };
  // One kind of breakpoint's turn.
  struct Turn {
    Duty duty;
    double scale = 0;  // 0 if it is off.
    Time start = 0;
    Duty::Cost spent_before{};
    std::uint64_t ticks_before = 0;
  };

  [[nodiscard]] Duty::Cost in_ns(const ocs_trap_costs& costs) const;
  void next_turn(Turn& turn, const ocs_trap_costs& costs);
  [[nodiscard]] std::uint64_t ticks_since(std::uint64_t& mark) const;
  std::uint64_t learn_how_busy();
  void turn_minor(HeapReading& totals);
  void turn_major(HeapReading& totals);
  void end_major_cycle();
  void place_watchpoints(Time length);

  Watching& watching_;
  const Runtime runtime_;
  const Pid pid_;
  const std::uint64_t address_;
  const std::uint32_t index_;
  ocs_heap& shared_;
  std::map<Pid, ThreadBreakpoints> threads_;

  std::vector<Pid> all_threads_;
  const Time created_at_ = now();
  double words_ = 0;
  double represented_words_ = 0;
  double watched_scale_ = 0;  // Of the words that have yet to be counted.

  HeapState state_;
  Time read_at_ = now();
  Time pass_first_read_at_ = now();
  std::optional<std::uint64_t> unwatched_in_pass_;  // Until the first collection.
  std::int64_t counted_major_;
  Time tick_time_ = 0;
  std::uint64_t tick_pointer_ = 0;
  Time last_look_ = now();
  std::uint64_t ticks_at_last_look_ = 0;
  double busy_ = 1;  // The share of the time that its threads run.
  double words_per_ns_ = 0.2;

  Turn minor_;
  Turn major_;
  struct {
    Time start = 0;
    Time off_from = 0;
    std::int64_t counted_before = 0;
    std::uint64_t seen_before = 0;
  } major_cycle_;
  std::vector<Stretch> major_stretches_;
  double last_stretch_bytes_ = 0;
  double words_in_pass_ = 0;  // Lately. Forced collections make it less than the heap.
  EvenChooser even_;
  Time next_minor_turn_ = 0;
  Time next_major_turn_ = 0;
  std::size_t moves_ = 0;
};

}  // namespace ocs
