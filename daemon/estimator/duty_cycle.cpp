#include "daemon/estimator/duty_cycle.h"

#include <algorithm>

namespace ocs {

// String instructions show in only a few timer ticks, so their share is averaged over 100 ms.
void DutyCycle::StringShare::add(const Slice& slice) {
  constexpr double kMemoryNs = 100e6;
  basis_ns = std::min(basis_ns, kMemoryNs) + slice.cpu;
  share += (slice.strings - share * slice.cpu) / basis_ns;
}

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
  watched_.add(slice);
  slowed_ns_ += slice.strings - baseline_.share * slice.cpu;
}

double DutyCycle::demand() const {
  const double basis_ns = cpu_ns_ + idle_ns_;
  const double traps = basis_ns == 0 ? 0 : std::min(trap_ns_ / basis_ns, 1.0);
  const double busy = basis_ns == 0 ? 1 : cpu_ns_ / basis_ns;
  return traps / budget_.traps + busy * slowing() / budget_.slowing;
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
