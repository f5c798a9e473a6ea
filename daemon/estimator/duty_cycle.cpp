#include "daemon/estimator/duty_cycle.h"

#include <algorithm>

namespace ocs {

// String instructions show in only a few timer ticks, so their share is averaged over 100 ms.
void DutyCycle::MovingShare::add(double ns, double cpu_ns) {
  constexpr double kMemoryNs = 100e6;
  basis_ns = std::min(basis_ns, kMemoryNs) + cpu_ns;
  share += (ns - share * cpu_ns) / basis_ns;
}

void DutyCycle::observe_baseline(const Slice& slice) { baseline_.add(slice.strings, slice.cpu); }

void DutyCycle::observe(const Slice& slice) {
  // The cost sums decay over about four slices, to follow a program's phases within milliseconds. A
  // slice that adds nothing to the budget causes no decay, or traps would look cheaper.
  const double kept = slice.cpu + slice.idle == 0 ? 1 : 0.75;
  trap_ns_ = trap_ns_ * kept + slice.traps;
  cpu_ns_ = cpu_ns_ * kept + slice.cpu;
  idle_ns_ = idle_ns_ * kept + slice.idle;
  if (slice.traps != 0 || slice.cpu != 0) {
    trapped_slices_ = std::min(trapped_slices_ + 1, 4.0);
    trapped_ += (std::min(slice.traps / slice.wall, 1.0) - trapped_) / trapped_slices_;
  }
  // The time outside string instructions says how much work was done, and so how long that would
  // have taken. A program that does little else gives no such measure, and counts as slowed.
  constexpr double kMostBaseline = 0.75;
  const double baseline = std::min(baseline_.share, kMostBaseline);
  const double slowed_ns = slice.cpu - (slice.cpu - slice.strings) / (1 - baseline);
  slowing_.add(slowed_ns, slice.cpu);
  slowed_ns_ += slowed_ns;
}

DutyCycle::Budget DutyCycle::full_cost() const {
  const double basis_ns = cpu_ns_ + idle_ns_;
  if (basis_ns == 0) return {0, slowing()};
  return {std::min(trap_ns_ / basis_ns, 1.0), slowing() * cpu_ns_ / basis_ns};
}

double DutyCycle::share() const {
  const Budget cost = full_cost();
  return 1 / std::max(cost.traps / budget_.traps + cost.slowing / budget_.slowing, 1.0);
}

double DutyCycle::next_slice() {
  if ((credit_ += share()) < 1) return 0;
  credit_ -= 1;
  // The program runs faster with its breakpoints off, so a hit's weight is more than 1 / share().
  // The speed-up is measured in wall time, as the division would magnify the noise of tick counts.
  // The cap of 0.95 keeps the weight finite after a slice that was spent wholly in traps.
  return 1 + (1 / share() - 1) / (1 - std::min(trapped_ + slowing(), 0.95));
}

}  // namespace ocs
