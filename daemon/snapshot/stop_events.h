// Perf events that stop a traced thread in its own code, and never in a system call. They send it a
// signal that it ignores, so they do no harm if the tracer has died.
#pragma once

#include <vector>

#include "daemon/model/code_mapping.h"
#include "symbolizer/base/bytes.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// Returns a signal that a thread would ignore and has not blocked, or 0 if there is none.
[[nodiscard]] int choose_stop_signal(Pid thread);

class StopEvents {
 public:
  StopEvents(Pid thread, int signal) : thread_(thread), signal_(signal) {}

  // A breakpoint is left out if the thread's debug registers are taken.
  void add_breakpoint(Address address);
  // Starts a timer that stops the thread after each 100 µs of its CPU time, or returns false.
  bool start_timer();
  void slow_timer() const;
  void stop_timer() { timer_ = Fd(); }

 private:
  Pid thread_;
  int signal_;
  std::vector<Fd> breakpoints_;
  Fd timer_;
};

}  // namespace ocs
