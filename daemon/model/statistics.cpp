#include "daemon/model/statistics.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bpf/abi/waits.h"
#include "symbolizer/base/text.h"

namespace ocs {

std::map<std::string, std::uint64_t> Tally::incomplete_by_reason() const {
  std::map<std::string, std::uint64_t> weights;
  for (std::size_t status = OCS_COMPLETE + 1; status < OCS_STATUS_COUNT; status++) {
    if (const auto each = weight_by_status.at(status)) weights[kReasons.at(status)] = each;
  }
  return weights;
}

double Statistics::share(std::uint64_t weight) const {
  return static_cast<double>(weight) /
         static_cast<double>(std::max<std::uint64_t>(tally.weight + kernel.lost_weight, 1));
}

double Statistics::overhead() const { return share(kernel.bpf_ns) / static_cast<double>(interval); }

std::vector<Metadata> metadata_of(const Statistics& statistics) {
  using enum Metadata::Unit;
  const Tally& tally = statistics.tally;
  const auto count = [](std::uint64_t number) { return static_cast<double>(number); };
  std::vector<Metadata> entries = {
      {"Samples", kCount, count(tally.samples)},
      {"Sampled CPU time", kMilliseconds, count(tally.weight * statistics.interval) / kMillisecond},
      {"Complete stacks", kShare, statistics.share(tally.weight_by_status[OCS_COMPLETE])},
      {"Incomplete stacks", kShare, statistics.share(tally.incomplete())},
      {"Lost samples", kCount, count(statistics.kernel.lost_weight)},
      {"Deepest stack", kCount, count(tally.max_depth)},
      {"Sampling overhead", kShare, statistics.overhead()},
      {"Processes", kCount, count(statistics.processes)},
  };
  for (const auto& [reason, weight] : tally.incomplete_by_reason()) {
    entries.push_back({"Incomplete: " + reason, kCount, count(weight)});
  }
  if (statistics.kernel.missed_processes != 0) {
    entries.push_back({"Processes missed", kCount, count(statistics.kernel.missed_processes)});
  }
  if (statistics.unexamined_processes != 0) {
    entries.push_back({"Processes not examined", kCount, count(statistics.unexamined_processes)});
  }
  if (!statistics.ocaml_versions.empty()) {
    entries.push_back({"OCaml version", kText,
                       printable(fmt::format("{}", fmt::join(statistics.ocaml_versions, ", ")))});
  }
  return entries;
}

std::vector<Diagnostic> diagnostics_of(const Statistics& statistics) {
  using enum Diagnostic::Kind;
  std::vector<Diagnostic> diagnostics;
  // Adds a diagnostic unless `figure` is 0. `text` is a format string whose argument is `figure`.
  const auto add = [&](Diagnostic::Kind kind, const char* name, auto figure,
                       const std::string& text, const char* hint) {
    if (figure == 0) return;
    diagnostics.push_back({kind,
                           fmt::format(fmt::runtime(text), figure),
                           {{name, static_cast<double>(figure)}},
                           hint});
  };
  const auto seconds = [](Time time) { return static_cast<double>(time) / kSecond; };
  const ocs_counters& kernel = statistics.kernel;
  constexpr const char* kBufferHint = "use a larger --buffer-size or a lower -F";
  constexpr const char* kFewerHint = "record fewer processes at a time";
  add(kLostSamples, "samples", kernel.lost_weight, "{} samples were lost to a full buffer",
      kBufferHint);
  add(kLostWaits, "seconds", seconds(kernel.lost_wait_ns),
      "{:.2f} s of waits was lost to a full buffer", kBufferHint);
  add(kLostTurns, "turns", kernel.lost_turns,
      "{} turns of an event loop were lost to a full buffer", kBufferHint);
  add(kMissedWaits, "waits", kernel.missed_waits,
      fmt::format("{{}} waits were missed: at most {} threads can be followed at once",
                  int{OCS_MAX_WAITING_THREADS}),
      kFewerHint);
  add(kDroppedWrites, "writes", kernel.dropped_writes,
      "{} writes of output came too fast or were too many, and have no markers",
      "let the program print less, or buffer its output");
  add(kThrottled, "times", statistics.throttles,
      "the kernel throttled the timer {} times, so some CPU time has no samples",
      "use a -F well below /proc/sys/kernel/perf_event_max_sample_rate, which the kernel lowers "
      "when samples are slow");
  add(kCpuCameOnline, "times", statistics.cpu_starts,
      "a CPU came online, and had no timer for a fraction of a second",
      "record again, if that moment matters");
  add(kMissedProcesses, "processes", kernel.missed_processes,
      fmt::format("{{}} processes were missed: at most {} can be followed at once",
                  int{OCS_MAX_PROCESSES}),
      kFewerHint);
  add(kUnexaminedProcesses, "processes", statistics.unexamined_processes,
      "{} processes were left out that may have been OCaml: their programs were damaged, or gone "
      "before they could be opened",
      "ocsampled -- COMMAND keeps the time of such processes");
  add(kLostProcessEvents, "overflows", statistics.event_overflows,
      "processes started faster than they could be followed, and some of their stacks are marked "
      "incomplete",
      "leave ocsampled more CPU time, as with a lower make -j");
  add(kSkipped32Bit, "seconds", seconds(kernel.skipped_32_bit * statistics.interval),
      "{:.2f} s of CPU time in 32-bit processes was skipped",
      "use perf for those, or build them for 64 bits");
  return diagnostics;
}

}  // namespace ocs
