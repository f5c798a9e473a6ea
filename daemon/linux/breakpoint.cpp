#include "daemon/linux/breakpoint.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "symbolizer/base/error.h"

namespace ocs {
namespace {

perf_event_attr attributes_of(Breakpoint::On kind, std::uint64_t address) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.size = sizeof attributes;
  attributes.bp_type = kind == Breakpoint::On::kWrite ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
  attributes.bp_addr = address;
  attributes.bp_len = sizeof(long);
  attributes.sample_period = 1;
  attributes.exclude_kernel = 1;
  attributes.remove_on_exec = 1;
  return attributes;
}

}  // namespace

Breakpoint::Breakpoint(Pid thread, On kind, std::uint64_t address, int program) {
  perf_event_attr attributes = attributes_of(kind, address);
  attributes.disabled = 1;
  fd_ = Fd(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!fd_ && errno == ENOSPC)
    throw Error("its debug registers are taken",
                "detach the debugger, or the other ocsampled --alloc");
  if (!fd_ || (program >= 0 && ioctl(fd_.get(), PERF_EVENT_IOC_SET_BPF, program) != 0))
    throw system_error("cannot use a debug register");
}

void Breakpoint::enable(bool on) {
  if (std::exchange(on_, on) != on)
    ioctl(fd_.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void Breakpoint::move(std::uint64_t address) {
  perf_event_attr attributes = attributes_of(On::kWrite, address);
  on_ = ioctl(fd_.get(), PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes) == 0;
}

Time measure_trap() {
  constexpr int kWrites = 20;
  volatile long word = 0;
  Breakpoint watchpoint(0, Breakpoint::On::kWrite, reinterpret_cast<std::uint64_t>(&word), -1);
  watchpoint.enable(true);
  Time fastest = kForever;
  for (int round = 0; round < 10; round++) {
    const Time start = now();
    for (int i = 0; i < kWrites; i++) word = i;
    fastest = std::min(fastest, now() - start);
  }
  return fastest / kWrites;
}

}  // namespace ocs
