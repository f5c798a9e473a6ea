// Computes the weight of each hit of an allocation breakpoint. docs/allocations.md has the method.
#pragma once

#include <vector>

#include "bpf/abi/heaps.h"
#include "daemon/estimator/heap_counter.h"
#include "daemon/estimator/probability.h"

namespace ocs {

// A factor for the weights of the allocation samples in a span of time. The duty cycle only guesses
// how much is allocated while breakpoints are off, and the runtime's counts correct that later.
struct Correction {
  Time start;
  Time end;
  double factor;
  double bytes = 0;  // The major heap's bytes that rest on this one look at the program.
};

// Chooses the words of a minor heap to watch.
class MinorEstimator {
 public:
  // Sets the duty cycle's weight for the coming hits. The scale is 0 while the watchpoint is off.
  void set_scale(double scale) { scale_ = scale; }
  [[nodiscard]] double scale() const { return scale_; }
  void observe(const HeapState& before, const HeapState& after, Time elapsed);
  // Chooses the minor heap word to watch for the next `length` ns, and the weight of a hit on it.
  [[nodiscard]] ocs_watch choose(const HeapState& state, Time length, Random& random);
  [[nodiscard]] double correction() const {
    return represented_words_ == 0 ? 1 : words_ / represented_words_;
  }

 private:
  double scale_ = 0;
  double words_ = 0;
  // The words allocated, each weighted by the duty cycle's scale at the time.
  double represented_words_ = 0;
  // The allocation rate starts at 1.6 GB/s, which is typical of a busy OCaml program.
  double words_per_ns_ = 0.2;
  // The words allocated in a minor cycle, which forced collections make less than the heap's size.
  double words_in_cycle_ = 0;
  EvenChooser even_;
};

// Weights direct allocations in the major heap, all of which trap while the breakpoint is on. The
// samples of a time slice also stand for the following slices in which the breakpoint is off. Only
// a loop that allocates large blocks traps often enough to have such slices.
class MajorEstimator {
 public:
  // A heap's totals so far.
  struct Counts {
    double counted = 0;               // The bytes by the runtime's count.
    double seen = 0;                  // The bytes by the breakpoint's hits.
    double trap_ns = 0;               // The time that those hits took.
    std::uint64_t unmarshalling = 0;  // The timer's ticks in Marshal.
  };

  // Notes that the breakpoint is on from `time`.
  void note_on(Time time, const Counts& counts);
  void note_off(Time time) { current_.off = current_.off == 0 ? time : current_.off; }
  [[nodiscard]] std::vector<Correction> corrections() const;

 private:
  // A Span runs from one note_on() to the next, and had the breakpoint off from `off` onwards.
  struct Span {
    Time on;
    Time off;
    double counted_from;
    double counted_to;
    double seen;
    double trap_ns;
    Time end;
    bool has_unmarshalled;

    [[nodiscard]] double bytes_by_time() const;
  };

  struct {
    Time on = 0;
    Time off = 0;  // `off` is 0 while the breakpoint is still on.
    Counts counts;
  } current_;
  std::vector<Span> spans_;
};

}  // namespace ocs
