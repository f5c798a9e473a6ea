#include "daemon/snapshot/stop_events.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <map>
#include <mutex>

#include "daemon/linux/proc.h"

namespace ocs {
namespace {

constexpr std::uint64_t kStopTimerNs = 100'000;
constexpr std::uint64_t kSlowStopTimerNs = 1'000'000;

// Returns a BPF program that sends its thread a signal, or an empty Fd if we may not load one.
const Fd& signalling_program(int signal) {
  static std::map<int, Fd> programs;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const auto [entry, added] = programs.try_emplace(signal);
  if (!added) return entry->second;
  const std::array<bpf_insn, 4> code = {{{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_1, 0, 0, signal},
                                         {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_send_signal_thread},
                                         {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
                                         {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}}};
  return entry->second = Fd(bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "stop_thread", "MIT",
                                          code.data(), code.size(), nullptr));
}

// O_ASYNC needs no privilege, but can signal only our own user's threads. The service, which works
// for other users, has BPF.
bool send_signal_on_overflow(const Fd& event, Pid thread, int signal) {
  if (const Fd& program = signalling_program(signal))
    return ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program.get()) == 0;
  const f_owner_ex owner{F_OWNER_TID, static_cast<pid_t>(thread)};
  return fcntl(event.get(), F_SETOWN_EX, &owner) == 0 &&
         fcntl(event.get(), F_SETSIG, signal) == 0 && fcntl(event.get(), F_SETFL, O_ASYNC) == 0;
}

Fd open_stop_event(perf_event_attr attributes, Pid thread, int signal) {
  attributes.size = sizeof attributes;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.remove_on_exec = 1;
  Fd event(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  const bool works = event && send_signal_on_overflow(event, thread, signal) &&
                     ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0) == 0;
  return works ? std::move(event) : Fd();
}

}  // namespace

// While a thread waits in sigwait, the signals that it waits for are shown as not blocked.
int choose_stop_signal(Pid thread) {
  const auto awaits_signals = [&] {
    const auto call = proc::blocked_call(thread);
    return call && call->number == SYS_rt_sigtimedwait;
  };
  if (awaits_signals()) return 0;
  const std::string status = proc::read(thread, "status");
  if (awaits_signals()) return 0;
  const auto mask = [&](const char* key) {
    return std::stoull("0" + proc::field(status, key), nullptr, 16);
  };
  for (const int signal : {SIGURG, SIGWINCH, SIGCHLD}) {
    if (((mask("SigBlk") | mask("SigCgt")) >> (signal - 1) & 1) == 0) return signal;
  }
  return 0;
}

void StopEvents::add_breakpoint(Address address) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.bp_type = HW_BREAKPOINT_X;
  attributes.bp_addr = address;
  attributes.bp_len = sizeof(long);
  attributes.sample_period = 1;
  breakpoints_.push_back(open_stop_event(attributes, thread_, signal_));
}

void StopEvents::slow_timer() const {
  ioctl(timer_.get(), PERF_EVENT_IOC_PERIOD, &kSlowStopTimerNs);
}

bool StopEvents::start_timer() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = kStopTimerNs;
  if (!timer_) timer_ = open_stop_event(attributes, thread_, signal_);
  return static_cast<bool>(timer_);
}

}  // namespace ocs
