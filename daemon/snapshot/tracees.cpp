#include "daemon/snapshot/tracees.h"

#include <elf.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>

#include "daemon/linux/proc.h"
#include "symbolizer/base/error.h"

namespace ocs {
namespace {

constexpr long kSeizeOptions = PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC;
constexpr long kFamilyOptions = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;

// Returns an event of the calling thread's own tracees or children, or one with no si_pid.
siginfo_t next_event(Pid thread, int options) {
  siginfo_t event{};
  waitid(thread == 0 ? P_ALL : P_PID, thread, &event, options | WNOHANG | __WALL | __WNOTHREAD);
  return event;
}

Pid event_message(Pid thread) {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, thread, 0, &message);
  return static_cast<Pid>(message);
}

}  // namespace

// SIGCHLD reaches a signalfd only if every thread blocks it, and none comes if it is ignored.
sigset_t Tracees::block_child_signal() {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  pthread_sigmask(SIG_BLOCK, &child, nullptr);
  return child;
}

Tracees::Tracees() {
  const sigset_t child = block_child_signal();
  child_signals_ = Fd(signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!child_signals_) throw system_error("cannot watch for signals");
}

bool Tracees::seize(Pid process, Pid thread) {
  if (tracees_.contains(thread)) return true;
  if (ptrace(PTRACE_SEIZE, thread, 0, kSeizeOptions) != 0) return false;
  if (first_process_ == 0) first_process_ = process;
  // The id may have passed to a thread of another process, which must then never be stopped.
  errno = ESRCH;
  return add(thread).process == process;
}

void Tracees::seize_family(Pid process) {
  if (ptrace(PTRACE_SEIZE, process, 0, kSeizeOptions | kFamilyOptions) != 0)
    throw system_error("cannot attach to it", "run ocsampled with sudo, and not under a debugger");
  add(first_process_ = process);
}

Tracee& Tracees::add(Pid thread) {
  const auto [entry, added] = tracees_.try_emplace(thread);
  if (added) entry->second.process = proc::process_of(thread);
  return entry->second;
}

Tracee* Tracees::find(Pid thread) {
  const auto found = tracees_.find(thread);
  return found == tracees_.end() ? nullptr : &found->second;
}

bool Tracees::is_exiting(Pid process) const {
  return std::ranges::any_of(tracees_, [&](const auto& entry) {
    return entry.second.process == process && entry.second.stop == Tracee::Stop::kExit;
  });
}

void Tracees::interrupt(Pid thread) {
  if (!std::exchange(tracees_.at(thread).is_interrupted, true))
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
}

void Tracees::resume(Pid thread) {
  Tracee& tracee = tracees_.at(thread);
  tracee.stop = Tracee::Stop::kNone;
  tracee.stops++;
  // A SIGKILL moves a stopped thread on to its exit stop, which must not be skipped unseen.
  if (next_event(thread, WSTOPPED | WNOWAIT).si_pid == 0) ptrace(PTRACE_CONT, thread, 0, 0);
}

// `code` has the signal in its low byte, and above that any PTRACE_EVENT. Returns the code of a
// later stop to which a SIGKILL has moved the thread meanwhile, or 0.
int Tracees::on_stop(Pid thread, int code) {
  using enum Tracee::Stop;
  const int signal = code & 0xff;
  const int event = code >> 8;
  ocs_saved_registers saved{};
  iovec buffer{&saved, sizeof saved};
  ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer);
  if (event == PTRACE_EVENT_EXEC) {
    tracees_.erase(event_message(thread));
    tracees_.erase(thread);
    execs_.push_back(thread);
  }
  if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
    add(event_message(thread));

  Tracee& tracee = add(thread);
  const bool was_interrupted = std::exchange(tracee.is_interrupted, false);
  Tracee::Stop stop = kNone;
  if (event == PTRACE_EVENT_EXIT &&
      !proc::read(thread, "syscall").starts_with(std::to_string(SYS_exit) + " "))
    stop = kExit;
  if (event == PTRACE_EVENT_STOP)
    stop = signal != SIGTRAP ? kJobControl : was_interrupted ? kRequested : kNone;
  if (event == 0 && signal == tracee.stop_signal && !ocs_in_system_call(&saved)) stop = kRequested;
  // A tracee is woken even by a signal that it ignores, which must not make its system call fail.
  if ((event == 0 || (event == PTRACE_EVENT_STOP && stop != kJobControl)) &&
      ocs_restart_interrupted_call(&saved))
    ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &buffer);

  if (tracee.stop != kRequested) tracee.state = heap::state_of(saved);
  tracee.stops += tracee.stop != stop ? 1 : 0;
  tracee.stop = stop;
  // The stop for a signal that is passed on is never collected, so that the signal is still
  // delivered if we die first.
  if (stop == kNone) {
    ptrace(PTRACE_CONT, thread, 0, event == 0 ? signal : 0);
    return 0;
  }
  const siginfo_t collected = next_event(thread, WSTOPPED);
  if (collected.si_pid != 0 && collected.si_status != code) return collected.si_status;
  if (stop == kJobControl) ptrace(PTRACE_LISTEN, thread, 0, 0);
  return 0;
}

// A tracee's parent learns of its exit only once the tracer has collected that.
void Tracees::reap() {
  if (next_event(0, WEXITED | WNOWAIT).si_pid == 0) return;
  std::erase_if(tracees_, [&](const auto& entry) {
    const siginfo_t event = next_event(entry.first, WEXITED | WNOWAIT);
    if (event.si_pid == 0 || event.si_code == CLD_TRAPPED) return false;
    if (entry.first != first_process_) next_event(entry.first, WEXITED);
    return true;
  });
}

void Tracees::wait(int fd, Time deadline) {
  std::array<pollfd, 2> watched = {{{child_signals_.get(), POLLIN, 0}, {fd, POLLIN, 0}}};
  const Time left = deadline - std::min(deadline, now());
  const timespec timeout{static_cast<time_t>(left / kSecond), static_cast<long>(left % kSecond)};
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
  signalfd_siginfo ignored{};
  std::ignore = read(child_signals_.get(), &ignored, sizeof ignored);
  // A stream of signals must not keep the caller waiting, so the number of stops is bounded.
  for (std::size_t most = 2 * tracees_.size() + 16; most > 0; most--) {
    const siginfo_t event = next_event(0, WSTOPPED | WNOWAIT);
    const auto thread = static_cast<Pid>(event.si_pid);
    if (thread == 0) break;
    if (event.si_code != CLD_TRAPPED) next_event(thread, WSTOPPED);
    for (int code = event.si_code == CLD_TRAPPED ? event.si_status : 0; code != 0;)
      code = on_stop(thread, code);
  }
  reap();
}

}  // namespace ocs
