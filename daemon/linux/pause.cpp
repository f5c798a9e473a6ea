#include "daemon/linux/pause.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <set>

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "symbolizer/base/error.h"

namespace ocs {

// SIGTSTP is blocked during a pause, as Ctrl-Z would stop us and leave the target stopped too.
Pause::Pause() {
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGTSTP);
  sigprocmask(SIG_BLOCK, &stops, &signal_mask_);
}

// Delegating to Pause() makes the destructor run, and resume the threads, if the body throws.
Pause::Pause(Pid pid) : Pause() {
  std::set<Pid> tried;
  // A thread that has not stopped yet can start another, so threads are listed until none is new.
  for (std::size_t before = 1; before != tried.size();) {
    before = tried.size();
    std::vector<Pid> seized;
    int failure = 0;
    for (const Pid thread : proc::threads(pid)) {
      if (!tried.insert(thread).second) continue;
      if (ptrace(PTRACE_SEIZE, thread, 0, 0) == 0) {
        ptrace(PTRACE_INTERRUPT, thread, 0, 0);
        seized.push_back(thread);
      } else if (const int code = errno; !proc::read(thread, "maps").empty()) {
        // A failed PTRACE_SEIZE counts only for a live thread, and one that has exited has no maps.
        failure = code;
      }
    }
    for (const Pid thread : seized) wait_for(thread);
    if (failure != 0) {
      throw system_error("it cannot be paused", "detach any debugger from it, or leave out --pause",
                         failure);
    }
  }
}

void Pause::wait_for(Pid thread) {
  const Time deadline = now() + 2 * kSecond;
  int status = 0;
  while (waitpid(static_cast<pid_t>(thread), &status, __WALL | WNOHANG) == 0) {
    if (now() > deadline)
      throw Error("one of its threads cannot be interrupted", "try again, or leave out --pause");
    usleep(20);
  }
  ocs_saved_registers saved{};
  iovec buffer{&saved, sizeof saved};
  if (!WIFSTOPPED(status) || ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer) != 0) return;
  Thread& stopped = threads_[thread];
  OCS_COPY_REGISTERS(&stopped.registers, &saved);
  const long next = ptrace(PTRACE_PEEKTEXT, thread, stopped.registers.pc, 0);
  stopped.was_blocked = -stopped.registers.general[OCS_RESULT] == EINTR ||
                        ocs_restarts_call(&stopped.registers, static_cast<std::uint32_t>(next));
  stopped.signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
}

Pause::~Pause() {
  for (const auto& [id, thread] : threads_) ptrace(PTRACE_DETACH, id, 0, thread.signal);
  sigprocmask(SIG_SETMASK, &signal_mask_, nullptr);
}

}  // namespace ocs
