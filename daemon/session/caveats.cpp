#include "daemon/session/caveats.h"

#include <fmt/core.h>

#include "bpf/abi/waits.h"

namespace ocs {

std::vector<Error> caveats_of(const Statistics& statistics) {
  const ocs_counters& kernel = statistics.kernel;
  std::vector<Error> caveats;
  if (kernel.lost_weight != 0) {
    caveats.emplace_back(fmt::format("{} samples were lost to a full buffer", kernel.lost_weight),
                         "use a larger --buffer-size or a lower -F");
  }
  if (kernel.lost_wait_ns != 0) {
    caveats.emplace_back(fmt::format("{:.2f} s of waits was lost to a full buffer",
                                     static_cast<double>(kernel.lost_wait_ns) / kSecond),
                         "use a larger --buffer-size or a lower -F");
  }
  if (kernel.missed_waits != 0) {
    caveats.emplace_back(
        fmt::format("{} waits were missed: at most {} threads can be followed at once",
                    kernel.missed_waits, int{OCS_MAX_WAITING_THREADS}));
  }
  if (kernel.dropped_writes != 0) {
    caveats.emplace_back(
        fmt::format("{} writes of output came too fast or were too many, and have no markers",
                    kernel.dropped_writes));
  }
  if (statistics.throttles != 0) {
    caveats.emplace_back(
        fmt::format("the kernel throttled the timer {} times, so some CPU time has no samples",
                    statistics.throttles),
        "use a -F well below /proc/sys/kernel/perf_event_max_sample_rate, which the kernel lowers "
        "when samples are slow");
  }
  if (statistics.cpu_starts != 0)
    caveats.emplace_back("a CPU came online, and had no timer for a fraction of a second");
  if (kernel.missed_processes != 0) {
    caveats.emplace_back(fmt::format("{} processes were missed: at most {} can be followed at once",
                                     kernel.missed_processes, int{OCS_MAX_PROCESSES}));
  }
  if (statistics.unexamined_processes != 0) {
    caveats.emplace_back(fmt::format("{} processes were left out that may have been OCaml: their "
                                     "programs were damaged, or gone before they could be opened",
                                     statistics.unexamined_processes),
                         "ocsampled -- COMMAND keeps the time of such processes");
  }
  if (statistics.event_overflows != 0) {
    caveats.emplace_back(
        "processes started faster than they could be followed, and some of their stacks are "
        "marked incomplete",
        "leave ocsampled more CPU time, as with a lower make -j");
  }
  if (kernel.skipped_32_bit != 0) {
    caveats.emplace_back(
        fmt::format("{:.2f} s of CPU time in 32-bit processes was skipped",
                    static_cast<double>(kernel.skipped_32_bit * statistics.interval) / kSecond));
  }
  return caveats;
}

std::vector<Error> caveats_of(std::vector<CpuTimeMismatch> mismatches) {
  constexpr std::size_t kMostNamed = 3;
  std::ranges::sort(mismatches, std::greater{}, [](const CpuTimeMismatch& each) {
    return std::max(each.times.sampled, each.times.counted) -
           std::min(each.times.sampled, each.times.counted);
  });
  std::vector<Error> caveats;
  for (const auto& [process, from, times] :
       std::span(mismatches).first(std::min(mismatches.size(), kMostNamed))) {
    caveats.emplace_back(
        fmt::format("process {} ({}) has samples for {:.2f} s of CPU time where the kernel counted "
                    "{:.2f} s",
                    process->pid, process->program, static_cast<double>(times.sampled) / kSecond,
                    static_cast<double>(times.counted) / kSecond),
        times.sampled < times.counted
            ? "if it wakes very often, that is the cause: the kernel counts a few microseconds of "
              "each wake-up before the thread runs; otherwise, report this"
            : "the samples also have the short times that a hypervisor or an interrupt took from "
              "it");
  }
  if (mismatches.size() > kMostNamed) {
    caveats.emplace_back(
        fmt::format("the sampled CPU time of {} more processes differs from the kernel's count",
                    mismatches.size() - kMostNamed));
  }
  return caveats;
}

}  // namespace ocs
