// Keeps breakpoints that would cost too much on for only a share of the time slices.
#pragma once

#include "daemon/estimator/probability.h"

namespace ocs {

class DutyCycle {
 public:
  // The program loses time in traps, and in the instructions that watchpoints slow down.
  struct Cost {
    double traps = 0;
    double slowing = 0;
  };

  // The budget is in shares of the program's time. Each part is what that cost may be on its own.
  DutyCycle(Cost budget, Random& random)
      : budget_(budget), credit_(std::uniform_real_distribution()(random)) {}

  // Learns the cost of a slice in which the breakpoints were on. It lasted `wall_ns`, and the
  // timer's ticks say that the program ran for `cpu_ns`.
  void observe(Cost ns, double cpu_ns, double wall_ns);
  // Returns the share of the time for which the breakpoints may be on.
  [[nodiscard]] double share() const;
  // Returns 0 if the next slice is off, and otherwise how many hits each of its hits stands for.
  [[nodiscard]] double next_slice();

 private:
  Cost budget_;
  double credit_;
  double trap_ns_ = 0;  // These two are decaying sums over recent slices.
  double cpu_ns_ = 0;
  double trapped_ = 0;  // Traps took this share of the wall time of a recent slice, on average.
  double trapped_slices_ = 0;
  double slowing_ = 0;
  double slowing_basis_ns_ = 10e6;  // `slowing_` is an average over this much time.
};

}  // namespace ocs
