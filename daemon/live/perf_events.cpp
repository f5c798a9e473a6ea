#include "daemon/live/perf_events.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include "daemon/linux/clock.h"
#include "daemon/live/cpu_event.h"

namespace ocs {
namespace {

perf_event_attr breakpoint_attributes(BreakpointKind kind, Address address) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.size = sizeof attributes;
  attributes.bp_type = kind == BreakpointKind::kWrite ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
  attributes.bp_addr = address;
  attributes.bp_len = sizeof(long);
  attributes.sample_period = 1;
  attributes.exclude_kernel = 1;
  attributes.remove_on_exec = 1;
  return attributes;
}

}  // namespace

EventId PerfEvents::keep(Event event) {
  const auto id = static_cast<EventId>(event.fd.get());
  events_[id] = std::move(event);
  return id;
}

std::optional<EventId> PerfEvents::open(const CpuEvent& event) {
  perf_event_attr attributes{};
  attributes.config = event.counter;
  attributes.sample_period = event.period;
  attributes.disabled = event.leader ? 0 : 1;
  attributes.exclude_idle = 1;
  Fd fd = open_software_event(attributes, event.cpu,
                              event.leader ? events_.at(*event.leader).fd.get() : -1);
  return fd ? std::optional(keep({std::move(fd), event.cpu})) : std::nullopt;
}

EventId PerfEvents::open_breakpoint(Pid thread, BreakpointKind kind, Address address) {
  perf_event_attr attributes = breakpoint_attributes(kind, address);
  attributes.disabled = 1;
  Fd fd(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!fd && errno == ENOSPC)
    throw Error("its debug registers are taken",
                "detach the debugger, or the other ocsampled --alloc");
  if (!fd) throw system_error("cannot use a debug register");
  return keep({std::move(fd)});
}

void PerfEvents::attach(EventId id, int program, int output) const {
  const auto& [fd, cpu] = events_.at(id);
  if (ioctl(fd.get(), PERF_EVENT_IOC_SET_BPF, program) == 0 &&
      (output < 0 || ioctl(fd.get(), PERF_EVENT_IOC_SET_OUTPUT, output) == 0))
    return;
  throw cpu ? system_error("cannot attach to a timer", kPrivilegeHint)
            : system_error("cannot use a debug register");
}

// Enabling or disabling a breakpoint fails only once its thread has exited, which is no error.
void PerfEvents::enable(EventId id, bool on) const {
  const auto& [fd, cpu] = events_.at(id);
  if (ioctl(fd.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0 && cpu)
    throw system_error("cannot switch a timer");
}

bool PerfEvents::move_watchpoint(EventId id, Address address) const {
  perf_event_attr attributes = breakpoint_attributes(BreakpointKind::kWrite, address);
  return ioctl(events_.at(id).fd.get(), PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes) == 0;
}

// Times a watchpoint's trap by the fastest of several rounds, as others may have been preempted.
Time PerfEvents::measure_trap() {
  constexpr int kWrites = 20;
  volatile long word = 0;
  const EventId watchpoint =
      open_breakpoint(0, BreakpointKind::kWrite, reinterpret_cast<Address>(&word));
  enable(watchpoint, true);
  Time fastest = kForever;
  for (int round = 0; round < 10; round++) {
    const Time start = now();
    for (int i = 0; i < kWrites; i++) word = i;
    fastest = std::min(fastest, now() - start);
  }
  close(watchpoint);
  return fastest / kWrites;
}

}  // namespace ocs
