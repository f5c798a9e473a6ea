// Decides what each hit of a breakpoint stands for. docs/allocations.md has the method.
#pragma once

#include <vector>

#include "bpf/abi/heaps.h"
#include "daemon/estimator/heap_counter.h"
#include "daemon/estimator/probability.h"

namespace ocs {

// A duty cycle can only guess how much is allocated while breakpoints are off. The runtime's counts
// tell afterwards, and this is the factor by which the samples of some time were short.
struct Correction {
  Time start;
  Time end;
  double factor;
};

// Chooses the words of a minor heap to watch.
class MinorEstimator {
 public:
  // From now on, each hit stands for this many. It is 0 while the watchpoint is off.
  void set_scale(double scale) { scale_ = scale; }
  [[nodiscard]] double scale() const { return scale_; }
  void observe(const HeapState& before, const HeapState& after, Time elapsed);
  // Returns the word to watch in a time slice of this length.
  [[nodiscard]] ocs_watch choose(const HeapState& state, Time length, Random& random);
  [[nodiscard]] double correction() const {
    return represented_words_ == 0 ? 1 : words_ / represented_words_;
  }

 private:
  double scale_ = 0;
  double words_ = 0;
  double represented_words_ = 0;  // Each word counts as often as a hit on it would have.
  double words_per_ns_ = 0.2;     // This first guess, 1.6 GB/s, is a busy OCaml program's pace.
  double words_in_cycle_ = 0;     // Forced collections make it less than the heap's size.
  EvenChooser even_;
};

// Every block of the major heap is seen while the breakpoint is on. Each time slice that is on
// stands for those after it that are off, since only a loop of large blocks is slowed by its traps.
class MajorEstimator {
 public:
  // Takes the bytes so far that the runtime has counted, and that the breakpoint has seen.
  void note_on(Time time, double counted, double seen);
  void note_off(Time time) { off_from_ = off_from_ == 0 ? time : off_from_; }
  [[nodiscard]] const std::vector<Correction>& corrections() const { return corrections_; }

 private:
  Time on_from_ = 0;
  Time off_from_ = 0;
  double counted_before_ = 0;
  double seen_before_ = 0;
  double last_seen_ = 0;  // In the time of the last correction.
  std::vector<Correction> corrections_;
};

}  // namespace ocs
