#include "daemon/sources/timer.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <thread>

#include "daemon/estimator/timer_periods.h"
#include "daemon/linux/perf_event.h"
#include "daemon/linux/proc.h"

namespace ocs {
namespace {

void switch_group(const std::vector<Fd>& group, bool on) {
  if (ioctl(group.front().get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
    throw system_error("cannot switch a timer");
}

// The result is empty if the CPU has just gone offline.
std::vector<Fd> open_group(int cpu, const std::vector<Time>& periods) {
  std::vector<Fd> group;
  for (const Time period : periods) {
    perf_event_attr attributes{};
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = period;
    attributes.disabled = group.empty() ? 1 : 0;
    attributes.exclude_idle = 1;
    group.push_back(open_cpu_event(attributes, cpu, group.empty() ? -1 : group.front().get()));
    if (!group.back()) return {};
  }
  switch_group(group, true);
  return group;
}

}  // namespace

Timer::Timer(std::uint32_t frequency) : frequency_(frequency), cpus_(proc::online_cpus()) {
  const auto limit =
      std::stoul("0" + proc::read_file("/proc/sys/kernel/perf_event_max_sample_rate"));
  if (limit != 0 && frequency > limit) {
    throw Error(fmt::format("this kernel drops samples above {} Hz", limit),
                fmt::format("use -F {} or less", limit));
  }
  groups_ = open_groups();
}

Timer::GroupsByCpu Timer::open_groups() {
  GroupsByCpu groups;
  for (const int cpu : cpus_) {
    for (Group& group : groups[cpu])
      group = open_group(cpu, draw_timer_periods(frequency_, random_));
    if (std::ranges::any_of(groups[cpu], &Group::empty)) groups.erase(cpu);
  }
  warm_at_ = now() + timer_warm_up(frequency_);
  return groups;
}

void Timer::wait_for_warm_up() const {
  std::this_thread::sleep_for(std::chrono::nanoseconds(warm_at_ - std::min(warm_at_, now())));
}

void Timer::attach() {
  for (const auto& [cpu, output] : sideband.outputs()) {
    if (!groups_.contains(cpu)) continue;
    switch_group(groups_.at(cpu).at(1 - active_), false);
    for (const Group& group : groups_.at(cpu)) {
      for (const Fd& timer : group) {
        // The kernel tells of throttling only in a buffer.
        if (ioctl(timer.get(), PERF_EVENT_IOC_SET_BPF, program_) != 0 ||
            ioctl(timer.get(), PERF_EVENT_IOC_SET_OUTPUT, output) != 0)
          throw system_error("cannot attach to a timer", kPrivilegeHint);
      }
    }
  }
  running_ = true;
}

void Timer::start(int program) {
  program_ = program;
  wait_for_warm_up();
  attach();
}

void Timer::run(bool running) {
  if (std::exchange(running_, running) == running) return;
  for (const auto& [cpu, groups] : groups_) switch_group(groups.at(active_), running);
}

void Timer::work() {
  if (now() < due()) return;
  for (const auto& [cpu, groups] : groups_) {
    switch_group(groups.at(active_), false);
    switch_group(groups.at(1 - active_), true);
  }
  active_ = 1 - active_;
  turn_end_ = now() + draw_timer_turn(frequency_, random_);
}

bool Timer::cpus_have_changed() {
  auto cpus = proc::online_cpus();
  if (cpus.empty() || (cpus == cpus_ && !sideband.has_stopped_cpu())) return false;
  if (cpus == cpus_ || !std::ranges::includes(cpus_, cpus)) cpu_starts_++;
  cpus_ = std::move(cpus);
  return true;
}

void Timer::reopen() {
  GroupsByCpu groups = open_groups();
  // The old timers go on sampling meanwhile.
  wait_for_warm_up();
  groups_ = std::move(groups);
  listen();
  if (program_ < 0) return;
  const bool was_running = running_;
  attach();
  run(was_running);
}

}  // namespace ocs
