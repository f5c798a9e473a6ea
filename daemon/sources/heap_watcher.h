// Drives the breakpoints of one minor heap, and of the threads that allocate in it.
#pragma once

#include "daemon/estimator/calibration.h"
#include "daemon/estimator/duty_cycle.h"
#include "daemon/linux/breakpoint.h"
#include "daemon/runtime/runtime.h"
#include "daemon/sources/sampler.h"

namespace ocs {

// What all the heaps of a recording share.
struct Watching {
  Sampler& sampler;
  Time interval;
  double budget;  // It is a share of each heap's CPU time.
  Time trap_ns = 0;
  Random random{std::random_device()()};
};

// Breakpoints are moved and switched between time slices, whose ends do not depend on the hits.
class HeapWatcher {
 public:
  HeapWatcher(Watching& watching, const ProcessRuntime& runtime, Pid pid, std::uint64_t address,
              std::uint32_t index, const HeapState& state);
  ~HeapWatcher();
  HeapWatcher(const HeapWatcher&) = delete;
  HeapWatcher& operator=(const HeapWatcher&) = delete;

  // Throws as a Breakpoint does.
  void add_thread(Pid thread);
  [[nodiscard]] bool has_thread(Pid thread) const { return threads_.contains(thread); }
  // `living` is sorted. Returns whether any thread is left.
  bool keep_threads(const std::vector<Pid>& living);

  // Takes a sample of the timer in the OCaml code of one of its threads.
  void note_tick(Time time, std::uint64_t young_pointer) {
    counter_.note_pointer(time, young_pointer);
  }

  [[nodiscard]] Time due() const { return std::min(minor_.next, major_.next); }
  // Starts the time slices that are due. Both add what the runtime has counted since the last time.
  void work(HeapReading& totals);
  void read_counts(HeapReading& totals);
  // Adds the corrections of its samples, and the blocks that it was still following.
  void add_observations(HeapObservations& observations);

  [[nodiscard]] std::uint32_t index() const { return index_; }
  [[nodiscard]] std::uint64_t heap_words() const { return counter_.state().heap; }
  [[nodiscard]] std::uint64_t unfollowed() const { return shared_.counts.unfollowed; }
  // Estimates how much time the breakpoints have cost the program.
  [[nodiscard]] double cost_ns() const;

 private:
  struct ThreadBreakpoints {
    Breakpoint word;
    Breakpoint collection;
    Breakpoint major;
    Breakpoint marking;
  };
  // The current time slice of one kind of breakpoint.
  struct Slice {
    DutyCycle duty;
    double scale = 0;  // It is 0 if the breakpoint is off.
    Time start = 0;
    Time next = 0;
    DutyCycle::Cost spent_before{};
    std::uint64_t ticks_before = 0;
  };
  // The share of the time in which the threads run, as of `time` and `ticks`.
  struct Load {
    Time time = now();
    std::uint64_t ticks = 0;
    double share = 1;
    Time busy_at = 0;  // The last update that found a new tick.
  };

  [[nodiscard]] DutyCycle::Cost in_ns(const ocs_trap_costs& costs) const;
  void start_slice(Slice& slice, const ocs_trap_costs& costs);
  [[nodiscard]] std::uint64_t take_ticks_since(std::uint64_t& mark) const;
  void update_load();
  void start_minor_slice(HeapReading& totals);
  void start_major_slice(HeapReading& totals);
  void note_major_on();

  Watching& watching_;
  const ProcessRuntime runtime_;
  const ocs_heap_key key_;  // It has the process, and the address of the heap's Caml_state.
  const std::uint32_t index_;
  ocs_heap& shared_;
  const Time created_at_ = now();
  std::map<Pid, ThreadBreakpoints> threads_;
  std::vector<Pid> all_threads_;  // It includes those that have exited.
  HeapCounter counter_;
  MinorEstimator minor_estimator_;
  MajorEstimator major_estimator_;
  Slice minor_;
  Slice major_;
  Load load_;
  std::size_t moves_ = 0;
};

}  // namespace ocs
