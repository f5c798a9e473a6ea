// Keeps the allocation breakpoints within their budget, by enabling them in only some time slices.
#pragma once

#include "daemon/estimator/probability.h"

namespace ocs {

class DutyCycle {
 public:
  // The shares of a program's time that it may lose in breakpoint traps, and in the string
  // instructions that watchpoints slow. Either may take its share only if the other takes nothing.
  struct Budget {
    double traps;
    double slowing;
  };
  // What was measured in one time slice, in nanoseconds.
  struct Slice {
    double wall;
    double cpu;          // The timer's ticks say that the program ran for this long,
    double strings = 0;  // and for this long in string instructions.
    double traps = 0;
    double idle = 0;         // The idle time that the budget is a share of too.
    double budget_part = 1;  // The part of the budget that the breakpoints may have for now.
  };

  DutyCycle(Budget budget, Random& random)
      : budget_(budget), credit_(std::uniform_real_distribution()(random)) {}

  // Records a time slice in which the breakpoints were on.
  void observe(const Slice& slice);
  // Records a time slice in which they were off. String instructions take time then too, as when a
  // hypervisor backs a new page, and only the rest of their time is a cost.
  void observe_baseline(const Slice& slice);
  // Returns the share of the time for which the breakpoints may be on.
  [[nodiscard]] double share() const;
  // Returns the share of the program's time that the breakpoints cost at that duty cycle.
  [[nodiscard]] double spent() const { return share() * (full_cost().traps + full_cost().slowing); }
  [[nodiscard]] double budget_part() const { return budget_part_; }
  // Returns 0 if the breakpoints are off in the next time slice, or else the weight of a hit in it.
  [[nodiscard]] double next_slice();
  // Returns the time that watchpoints have added to string instructions so far.
  [[nodiscard]] double slowed_ns() const { return slowed_ns_; }

 private:
  // A few slices give a noisy estimate of the cost, whose inverse overspends. So the duty cycle is
  // halved once the breakpoints have spent the budget of this much time in advance.
  static constexpr double kRepaymentNs = 200e6;
  static constexpr double kLeastDebtNs = -kRepaymentNs / 2;
  // A debt divides the duty cycle by at most this, or one costly slice would stand for seconds.
  static constexpr double kMostRepaying = 3;

  // A moving average of a share of CPU time.
  struct MovingShare {
    double share = 0;
    double basis_ns = 10e6;

    void add(double ns, double cpu_ns);
  };

  // Returns what the breakpoints would cost if they were always on.
  [[nodiscard]] Budget full_cost() const;
  // Returns a cost as a multiple of the budget that the breakpoints have for now.
  [[nodiscard]] double in_budgets(Budget cost) const;
  [[nodiscard]] double slowed_part() const;
  [[nodiscard]] double slowing() const { return std::max(slowing_.share, 0.0); }

  Budget budget_;
  double budget_part_ = 1;
  double credit_;
  double trap_ns_ = 0;  // These three are decaying sums over recent time slices.
  double cpu_ns_ = 0;
  double idle_ns_ = 0;
  double trapped_ = 0;  // The mean share of wall time that traps took in recent time slices.
  double trapped_slices_ = 0;
  MovingShare baseline_;  // The time in string instructions while the watchpoint is off.
  MovingShare strings_;   // The same while it is on.
  MovingShare slowing_;   // What the watchpoint adds.
  double slowed_ns_ = 0;
  double debt_ns_ = kLeastDebtNs;  // The time whose budget has been spent in advance.
  double unobserved_ns_ = 0;  // The time that has added to the budget since the last observe().
};

}  // namespace ocs
