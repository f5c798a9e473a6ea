// Attaches to threads with ptrace, which by itself stops none of them. The kernel lets them all go
// on if ocsampled dies.
#pragma once

#include <csignal>
#include <map>

#include "daemon/linux/clock.h"
#include "daemon/model/code_mapping.h"
#include "heap/image.h"
#include "symbolizer/base/fd.h"

namespace ocs {

struct Tracee {
  enum class Stop : std::uint8_t {
    kNone,
    kRequested,   // The thread was stopped by `stop_signal` or by interrupt().
    kJobControl,  // Someone else has stopped the whole process, as with Ctrl-Z.
    kExit,        // The whole process is ending, but still has its memory.
  };
  Pid process = 0;
  int stop_signal = 0;  // Any other signal is passed on at once.
  bool is_interrupted = false;
  Stop stop = Stop::kNone;
  heap::ThreadState state{};  // `state` is valid while the thread is stopped.
  std::uint64_t stops = 0;    // `stops` counts the changes of `stop`.
};

// Only the thread that has attached to a tracee can act on it, which is a PtraceThread.
class Tracees {
 public:
  Tracees();
  // Any other thread of ours must have called this, or been started by one that has.
  static sigset_t block_child_signal();

  // Attaches to a thread, or returns false with errno set.
  bool seize(Pid process, Pid thread);
  // Attaches to a process of one thread, and to every thread and process that descends from it.
  void seize_family(Pid process);

  // Waits until a tracee stops, `fd` is readable or `deadline` has come, and then sees to all
  // stops.
  void wait(int fd, Time deadline);
  // Stops a thread at once. A system call that it is in may then return early.
  void interrupt(Pid thread);
  void resume(Pid thread);

  [[nodiscard]] Tracee* find(Pid thread);
  [[nodiscard]] const std::map<Pid, Tracee>& all() const { return tracees_; }
  // Returns whether a process waits at its exit.
  [[nodiscard]] bool is_exiting(Pid process) const;
  // Returns the processes that have called exec since the last call.
  [[nodiscard]] std::vector<Pid> take_execs() { return std::exchange(execs_, {}); }

 private:
  Tracee& add(Pid thread);
  int on_stop(Pid thread, int code);
  void reap();

  Fd child_signals_;
  std::map<Pid, Tracee> tracees_;
  std::vector<Pid> execs_;
  // The exit status of the first process is left for its parent, which may be ourselves.
  Pid first_process_ = 0;
};

}  // namespace ocs
