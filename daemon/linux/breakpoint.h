// One of a thread's four debug registers. The thread is neither signalled nor written to. The
// kernel frees the register when we close it or die, and at the thread's next exec.
#pragma once

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class Breakpoint {
 public:
  enum class On { kWrite, kExecution };

  // It starts off. Throws with errno ESRCH if the thread is gone, or ENOSPC if all four are taken.
  Breakpoint(Pid thread, On kind, std::uint64_t address, int program);

  // Each change interrupts the thread, if it is running.
  void enable(bool on);
  // Moves a watchpoint, and turns it on.
  void move(std::uint64_t address);

 private:
  Fd fd_;
  bool on_ = false;
};

// Measures what a hit costs, without its BPF program. Throws if there are no debug registers.
[[nodiscard]] Time measure_trap();

}  // namespace ocs
