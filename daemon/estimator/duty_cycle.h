// Keeps the allocation breakpoints within their budget, by enabling them in only some time slices.
#pragma once

#include "daemon/estimator/probability.h"

namespace ocs {

class DutyCycle {
 public:
  // The time that a program loses in breakpoint traps, and in instructions that watchpoints slow.
  struct Cost {
    double traps = 0;
    double slowing = 0;
  };

  // Each member of `budget` is the share of the program's time which that cost alone may take.
  DutyCycle(Cost budget, Random& random)
      : budget_(budget), credit_(std::uniform_real_distribution()(random)) {}

  // Records the cost of a time slice in which the breakpoints were on. The slice lasted `wall_ns`,
  // and the timer's ticks say that the program ran for `cpu_ns` of it.
  void observe(Cost ns, double cpu_ns, double wall_ns);
  // Returns the share of the time for which the breakpoints may be on.
  [[nodiscard]] double share() const;
  // Returns 0 if the breakpoints are off in the next time slice, or else the weight of a hit in it.
  [[nodiscard]] double next_slice();

 private:
  Cost budget_;
  double credit_;
  double trap_ns_ = 0;  // `trap_ns_` and `cpu_ns_` are decaying sums over recent time slices.
  double cpu_ns_ = 0;
  double trapped_ = 0;  // The mean share of wall time that traps took in recent time slices.
  double trapped_slices_ = 0;
  double slowing_ = 0;
  double slowing_basis_ns_ = 10e6;  // `slowing_` is an average over this much time.
};

}  // namespace ocs
