#include "daemon/estimator/duty_cycle.h"

#include <algorithm>
#include <utility>

namespace ocs {

// String instructions show in only a few timer ticks, so their share is averaged over 100 ms.
void DutyCycle::MovingShare::add(double ns, double cpu_ns) {
  constexpr double kMemoryNs = 100e6;
  basis_ns = std::min(basis_ns, kMemoryNs) + cpu_ns;
  share += (ns - share * cpu_ns) / basis_ns;
}

void DutyCycle::observe_baseline(const Slice& slice) {
  baseline_.add(slice.strings, slice.cpu);
  unobserved_ns_ += slice.cpu + slice.idle;
}

// Returns the part of the time in string instructions that the watchpoint adds. The time outside
// them says how much work was done. Both shares rest on few ticks, so the part has a floor. That
// rises with the baseline, as a program that only copies has no other time to compare.
double DutyCycle::slowed_part() const {
  constexpr double kLeastPart = 1.0 / 3;
  const auto odds = [](double share) { return std::max(share, 0.0) / std::max(1 - share, 0.01); };
  return std::max(
      {1 - odds(baseline_.share) / (odds(strings_.share) + 1e-9), kLeastPart, baseline_.share});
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
  strings_.add(slice.strings, slice.cpu);
  const double slowed_ns = slice.strings * slowed_part();
  slowing_.add(slowed_ns, slice.cpu);
  slowed_ns_ += slowed_ns;
  // The budget and the debt change only here, as a hit's weight must be that of the slices that it
  // stands for.
  budget_part_ = slice.budget_part;
  const double earned_ns = slice.cpu + slice.idle + std::exchange(unobserved_ns_, 0);
  debt_ns_ = std::max(debt_ns_ + in_budgets({slice.traps, slowed_ns}) - earned_ns, kLeastDebtNs);
}

double DutyCycle::in_budgets(Budget cost) const {
  return (cost.traps / budget_.traps + cost.slowing / budget_.slowing) / budget_part_;
}

DutyCycle::Budget DutyCycle::full_cost() const {
  const double basis_ns = cpu_ns_ + idle_ns_;
  if (basis_ns == 0) return {0, slowing()};
  return {std::min(trap_ns_ / basis_ns, 1.0), slowing() * cpu_ns_ / basis_ns};
}

double DutyCycle::share() const {
  const double repaying = std::clamp(1 + debt_ns_ / kRepaymentNs, 1.0, kMostRepaying);
  return 1 / std::max(in_budgets(full_cost()) * repaying, 1.0);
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
