#include "daemon/sources/cpu_time_check.h"

#include "daemon/estimator/heap_counter.h"

namespace ocs {

std::optional<CpuTimeCheck::Reading> CpuTimeCheck::read(Pid pid) const {
  const std::optional<std::uint64_t> ticks = sampler_.ticks_of(pid);
  const std::optional<Time> cpu_ns = read_cpu_clock(static_cast<pid_t>(pid));
  return ticks && cpu_ns ? std::optional(Reading{now(), *ticks, *cpu_ns}) : std::nullopt;
}

void CpuTimeCheck::watch_new_processes() {
  // A process that lives for less than this has too few ticks to disagree.
  constexpr Time kWatchInterval = 100 * kMillisecond;
  if (now() < next_watch_) return;
  next_watch_ = now() + kWatchInterval;
  std::map<Key, Reading> kept;
  processes_.for_each_sampled([&](const Process& process) {
    const Key key{process.pid, process.start};
    if (auto known = first_readings_.extract(key)) {
      kept.insert(std::move(known));
    } else if (const auto reading = read(process.pid)) {
      kept.emplace(key, *reading);
    }
  });
  first_readings_ = std::move(kept);
}

void CpuTimeCheck::compare_running() {
  processes_.for_each_sampled([&](const Process& process) {
    const auto first = first_readings_.find({process.pid, process.start});
    if (first == first_readings_.end()) return;
    if (const auto last = read(process.pid)) compare(process, first->second, *last);
  });
}

void CpuTimeCheck::compare_exited(const ocs_exit& exit) {
  const Process* process = processes_.find(exit.header.pid, exit.header.time);
  if (process == nullptr || process->ignored || exit.header.time > end_) return;
  const Key key{process->pid, process->start};
  // Both counts of a descendant start from 0 at its fork.
  if (!settings_.all && process->recorded->start != 0)
    first_readings_.try_emplace(key, Reading{process->recorded->start});
  auto entry = first_readings_.extract(key);
  if (!entry) return;
  Reading& first = entry.mapped();
  Reading last{exit.header.time, exit.ticks, exit.cpu_ns};
  // A count that lacks some threads' time can still show missing ticks, but not surplus ones.
  if (exit.omits_threads != 0) {
    const Time sampled = growth(first.ticks, last.ticks) * settings_.interval();
    last.cpu_ns = std::max(last.cpu_ns, first.cpu_ns + sampled);
  }
  compare(*process, first, last);
}

void CpuTimeCheck::compare(const Process& process, Reading& first, const Reading& last) {
  // A long span would hide a short fault, and a span of this many ticks has little noise.
  constexpr std::uint64_t kMostTicks = 10'000;
  // A process gets its owner from its first record, and the kernel sends none for other users'.
  if ((settings_.only_owner || settings_.only_user) && !process.recorded->owner) return;
  const std::uint64_t ticks = growth(first.ticks, last.ticks);
  const CpuTimes times{ticks * settings_.interval(), growth(first.cpu_ns, last.cpu_ns)};
  const bool disagree = times.disagree(settings_.interval());
  if (disagree) mismatches_.push_back({process.recorded, first.time, times});
  if (disagree || ticks >= kMostTicks) first = last;
}

}  // namespace ocs
