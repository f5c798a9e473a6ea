#pragma once

#include "daemon/system/clock.h"
#include "daemon/system/proc.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// One of a thread's four debug registers. The thread is neither signalled nor written to, and the
// kernel frees the register when this goes, however that comes about, or at the thread's next exec.
class Breakpoint {
 public:
  enum class On { kWrite, kExecution };

  // It starts off. Throws with errno set: ESRCH if the thread is gone, ENOSPC if all four are
  // taken.
  Breakpoint(Pid thread, On kind, std::uint64_t address, int program);

  // Each change interrupts the thread, if it is running.
  void turn(bool on);
  // Also turns it on.
  void move(std::uint64_t address);

 private:
  Fd fd_;
  bool on_ = false;
};

// What a hit costs on this machine, without its BPF program. Throws if there are no debug
// registers.
[[nodiscard]] Time measure_trap();

}  // namespace ocs
