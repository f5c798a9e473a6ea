#include "daemon/sources/timer.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "daemon/linux/perf_event.h"
#include "daemon/linux/proc.h"

namespace ocs {

Timer::Timer(std::uint32_t frequency) : interval_(kSecond / frequency), cpus_(proc::online_cpus()) {
  const auto limit =
      std::stoul("0" + proc::read_file("/proc/sys/kernel/perf_event_max_sample_rate"));
  if (limit != 0 && frequency > limit) {
    throw Error(fmt::format("this kernel drops samples above {} Hz", limit),
                fmt::format("use -F {} or less", limit));
  }
}

void Timer::open(int program) {
  sideband.listen(cpus_);
  std::vector<Fd> timers;
  perf_event_attr attributes{};
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = interval_;
  attributes.disabled = 1;
  attributes.exclude_idle = 1;
  for (const auto& [cpu, output] : sideband.outputs()) {
    Fd timer = open_cpu_event(attributes, cpu);
    if (!timer) continue;
    // The kernel tells of throttling only in a buffer.
    if (ioctl(timer.get(), PERF_EVENT_IOC_SET_BPF, program) != 0 ||
        ioctl(timer.get(), PERF_EVENT_IOC_SET_OUTPUT, output) != 0)
      throw system_error("cannot attach to a timer", kPrivilegeHint);
    timers.push_back(std::move(timer));
  }
  timers_ = std::move(timers);
  run(std::exchange(running_, false));
}

void Timer::run(bool running) {
  if (std::exchange(running_, running) == running) return;
  for (const Fd& timer : timers_) {
    if (ioctl(timer.get(), running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
      throw system_error("cannot switch a timer");
  }
}

bool Timer::cpus_have_changed() {
  auto cpus = proc::online_cpus();
  if (cpus.empty() || (cpus == cpus_ && !sideband.has_stopped_cpu())) return false;
  if (cpus == cpus_ || !std::ranges::includes(cpus_, cpus)) cpu_starts_++;
  cpus_ = std::move(cpus);
  return true;
}

}  // namespace ocs
