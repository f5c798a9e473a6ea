#include "daemon/estimator/duty_cycle.h"

#include <algorithm>

namespace ocs {

void DutyCycle::observe(Cost ns, double cpu_ns, double wall_ns) {
  // The cost sums decay over about four slices, to follow a program's phases within milliseconds. A
  // slice in which the program did not run causes no decay, or traps would look cheaper.
  const double kept = cpu_ns == 0 ? 1 : 0.75;
  trap_ns_ = trap_ns_ * kept + ns.traps;
  cpu_ns_ = cpu_ns_ * kept + cpu_ns;
  if (ns.traps != 0 || cpu_ns != 0) {
    trapped_slices_ = std::min(trapped_slices_ + 1, 4.0);
    trapped_ += (std::min(ns.traps / wall_ns, 1.0) - trapped_) / trapped_slices_;
  }
  // The slowdown from watchpoints shows in only a few timer ticks, so it is averaged over 100 ms.
  constexpr double kSlowingMemoryNs = 100e6;
  slowing_basis_ns_ = std::min(slowing_basis_ns_, kSlowingMemoryNs) + cpu_ns;
  slowing_ += (ns.slowing - slowing_ * cpu_ns) / slowing_basis_ns_;
}

double DutyCycle::share() const {
  const double traps = cpu_ns_ == 0 ? 0 : std::min(trap_ns_ / cpu_ns_, 1.0);
  const double budgets = traps / budget_.traps + slowing_ / budget_.slowing;
  return 1 / std::max(budgets, 1.0);
}

double DutyCycle::next_slice() {
  if ((credit_ += share()) < 1) return 0;
  credit_ -= 1;
  // The program runs faster with its breakpoints off, so a hit's weight is more than 1 / share().
  // The speed-up is measured in wall time, as the division would magnify the noise of tick counts.
  // The cap of 0.95 keeps the weight finite after a slice that was spent wholly in traps.
  return 1 + (1 / share() - 1) / (1 - std::min(trapped_ + slowing_, 0.95));
}

}  // namespace ocs
