#include "daemon/estimator/duty_cycle.h"

#include <algorithm>

namespace ocs {

void DutyCycle::observe(Cost ns, double cpu_ns, double wall_ns) {
  // A slice in which the program did not run must not make its traps look cheaper.
  // Otherwise the last four or so count, which follows a program's phases within milliseconds.
  const double kept = cpu_ns == 0 ? 1 : 0.75;
  trap_ns_ = trap_ns_ * kept + ns.traps;
  cpu_ns_ = cpu_ns_ * kept + cpu_ns;
  if (ns.traps != 0 || cpu_ns != 0) {
    trapped_slices_ = std::min(trapped_slices_ + 1, 4.0);
    trapped_ += (std::min(ns.traps / wall_ns, 1.0) - trapped_) / trapped_slices_;
  }
  // Slowing is seen only by a few of the timer's ticks, so it takes many slices to tell.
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
  // With nothing to slow it, the program allocates more in a slice that is off. The wall clock
  // says how much more, because this division would magnify the noise of a few random ticks.
  // The cap keeps one slice that was all traps from giving a hit an endless weight.
  return 1 + (1 / share() - 1) / (1 - std::min(trapped_ + slowing_, 0.95));
}

}  // namespace ocs
