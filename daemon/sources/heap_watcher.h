// Drives the breakpoints of one minor heap, and of the threads that allocate in it.
#pragma once

#include "daemon/estimator/calibration.h"
#include "daemon/estimator/duty_cycle.h"
#include "daemon/host/perf_event.h"
#include "daemon/sources/shared_heap.h"

namespace ocs {

// What all the watched heaps of a recording share.
struct Watching {
  Host& host;
  Random& random;
  Time interval;
  double budget;  // The share of a heap's CPU time that its breakpoints may cost.
  Time trap_ns = 0;
};

// A HeapWatcher moves and switches breakpoints only between time slices, whose ends do not depend
// on the hits.
class HeapWatcher {
 public:
  HeapWatcher(Watching& watching, const ProcessRuntime& runtime, Pid pid, std::uint64_t address,
              std::uint32_t index, std::uint32_t tracked_blocks, const HeapState& state);
  ~HeapWatcher();
  HeapWatcher(const HeapWatcher&) = delete;
  HeapWatcher& operator=(const HeapWatcher&) = delete;

  // Sets the four breakpoints of a thread. Throws if it is gone or has no free debug registers.
  void add_thread(Pid thread);
  [[nodiscard]] bool has_thread(Pid thread) const { return threads_.contains(thread); }
  // Forgets the threads that are not in the sorted list `living`. Returns whether any is left.
  bool keep_threads(const std::vector<Pid>& living);

  // Takes the allocation pointer from a timer sample in the OCaml code of one of the heap's
  // threads.
  void note_tick(Time time, std::uint64_t young_pointer) {
    counter_.note_pointer(time, young_pointer);
  }

  // Starts the time slices that are due, and returns when the next one is.
  Time poll(HeapReading& totals);
  // Ends the sampling with a last reading of the counts. Sampled blocks are still tracked.
  void stop(HeapReading& totals);
  // Adds the weight corrections for the heap's samples.
  void add_observations(HeapObservations& observations);

  [[nodiscard]] std::uint32_t index() const { return shared_.index(); }
  [[nodiscard]] std::uint64_t untracked() const { return shared_.counts().untracked; }
  // Estimates how much time the breakpoints have cost the program.
  [[nodiscard]] double cost_ns() const;

 private:
  struct ThreadBreakpoints {
    PerfEvent word;
    PerfEvent collection;
    PerfEvent major;
    PerfEvent marking;
  };
  // The current time slice of one kind of breakpoint.
  struct Slice {
    DutyCycle duty;
    // The duty cycle's weight for a hit in this slice, or 0 while the breakpoint is off.
    double scale = 0;
    Time start = 0;
    Time next = 0;
    double trap_ns_before = 0;
    std::uint64_t ticks_before = 0;
    std::uint64_t string_ticks_before = 0;
  };
  // The current time slice of the breakpoint after marking.
  struct MarkingSlice {
    Time start;
    Time next;
    std::uint64_t cycles;  // The runtime's count of major cycles at `start`.
    bool is_on = true;
  };
  // The shares of wall time for which the heap's threads run, and wait for a CPU. The budget is a
  // share of their idle time too, or a mostly idle server would get hardly any samples.
  struct Load {
    Time time;
    std::uint64_t ticks = 0;
    Time queued_ns = 0;
    double running = 1;
    double queued = 0;
    // The share of wall time that goes to costs which no duty cycle lowers: the timer's samples,
    // and context switches.
    double fixed = 0;
    double fixed_ns = 0;
    Time busy_at = 0;  // The last time at which the heap's threads had a new timer tick.

    [[nodiscard]] double idle() const { return std::max(1 - running - queued, 0.0); }
    // Returns the share of wall time that the budget is a share of.
    [[nodiscard]] double basis() const { return std::max(running + idle(), 0.01); }
  };

  [[nodiscard]] Time now() const { return watching_.host.now(); }
  [[nodiscard]] double in_ns(const ocs_trap_costs& costs) const;
  [[nodiscard]] double switching_ns(const ocs_heap_counts& counts) const;
  void start_slice(Slice& slice, const ocs_trap_costs& costs, std::uint64_t string_ticks,
                   double budget_part);
  [[nodiscard]] std::uint64_t take_ticks_since(std::uint64_t& mark) const;
  // Adds to `totals` what the runtime has counted since the last reading.
  void read_counts(HeapReading& totals);
  void update_load();
  [[nodiscard]] double minor_budget_part() const;
  [[nodiscard]] double major_budget_part() const;
  [[nodiscard]] bool is_idle(HeapReading& totals);
  void start_minor_slice(HeapReading& totals);
  void start_major_slice(HeapReading& totals);
  void note_major_on();
  void await_promotion();
  void pace_marking();

  Watching& watching_;
  const ProcessRuntime runtime_;
  const Address state_;  // The address of the heap's Caml_state.
  SharedHeap shared_;
  const Time created_at_ = now();
  std::map<Pid, ThreadBreakpoints> threads_;
  std::vector<Pid> all_threads_;  // Every thread that has used the heap, even if it has exited.
  HeapCounter counter_;
  const std::uint64_t first_minor_words_;
  MinorEstimator minor_estimator_;
  MajorEstimator major_estimator_;
  Slice minor_;
  Slice major_;
  MarkingSlice marking_;
  Time next_promotion_check_ = kForever;
  Load load_{created_at_};
  std::size_t moves_ = 0;
  double busy_moves_ = 0;  // The expected number of moves that have interrupted a running thread.
  std::uint64_t minor_words_at_move_ = 0;
};

}  // namespace ocs
