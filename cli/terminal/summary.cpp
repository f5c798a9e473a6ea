#include "cli/terminal/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/terminal/allocation_summary.h"
#include "cli/terminal/memory_view.h"
#include "cli/terminal/own_code_view.h"
#include "cli/terminal/text_table.h"
#include "daemon/log/log.h"
#include "symbolizer/analysis/intervals.h"
#include "symbolizer/analysis/pauses.h"
#include "symbolizer/analysis/rows.h"
#include "symbolizer/analysis/stalls.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/formats/profile_file.h"
#include "symbolizer/model/location.h"

namespace ocs {
namespace {

constexpr std::size_t kTopFunctions = 5;

double seconds(Time time) { return static_cast<double>(time) / kSecond; }

std::string main_reason(const Tally& tally) {
  if (tally.incomplete() == 0) return "";
  const auto& weights = tally.weight_by_status;
  const auto* heaviest = std::max_element(weights.begin() + OCS_COMPLETE + 1, weights.end());
  return fmt::format(" ({}{})", *heaviest == tally.incomplete() ? "" : "chiefly ",
                     *(kReasons.begin() + (heaviest - weights.begin())));
}

// Lists the functions as --mine does, unless most of the time is outside the program's OCaml code.
void print_top_functions(const Profile& profile, const StackWeights& weights) {
  const std::uint64_t total = total_of(weights).sum;
  const auto share = [&](std::uint64_t weight) {
    return percent(static_cast<double>(weight) / static_cast<double>(total));
  };
  const OwnCode own(profile);
  const std::optional<Grouping> mine = by_own_function(profile, own, weights);
  const std::vector<ReportRow> rows =
      sum_groups(profile, mine ? *mine : by_function(profile), weights);
  std::map<std::string, Charged> charged;
  std::vector<MissingCaller> missing_callers;
  if (mine) {
    charged = sum_charged(profile, own, kCpuTime, group_namer(profile, *mine, kCpuTime));
    missing_callers = find_missing_own_callers(profile, own, *mine, weights);
  }
  const char* heading = "self time";
  for (const ReportRow& row : first_rows(rows, kTopFunctions)) {
    if (row.self.sum == 0) break;
    std::vector<std::string> parts;
    const auto [gc, other] = charged[row.name];
    if (gc > row.self.sum / 10) parts.push_back(share(gc) + " in GC");
    if (other > row.self.sum / 10) parts.push_back(share(other) + " in other code");
    log::info(fmt::format("  {:9} {:>6}  {}{}", std::exchange(heading, ""), share(row.self.sum),
                          row.name,
                          parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "))));
    for (const MissingCaller& missing : missing_callers) {
      if (missing.row == row.name && (missing.is_certain() || missing.weight > total / 10) &&
          is_notable(missing, row.self.sum, total))
        log::info(fmt::format("{:22}{}", "", show_missing_caller(missing, total)));
    }
  }
  if (mine)
    log::info(
        "            libraries, C and the GC count for their callers; see report --mine --by line");
}

void print_memory_peak(const Profile& profile) {
  const std::optional<MemoryPeak> peak = find_memory_peak(profile);
  log::info("  memory    " + (peak ? show_memory_peak(profile, *peak)
                                   : "not measured: no process ran for long enough"));
}

void print_unnamed(const Profile& profile, const StackWeights& weights) {
  constexpr double kNoticeableShare = 0.02;
  constexpr std::uint64_t kFewestSamples = 10;
  std::map<std::string_view, std::uint64_t> by_path;
  for (const auto& [stack, weight] : weights) {
    const Function& leaf = profile.functions[profile.frames[profile.stacks[stack].key].function];
    if (leaf.library == kNone<LibraryId>) continue;
    const std::string& path = profile.libraries[leaf.library].path;
    if (path.starts_with('/') && is_named_by_address(leaf.name, path)) by_path[path] += weight.sum;
  }
  const auto total = static_cast<double>(total_of(weights).sum);
  for (const auto& [path, weight] : by_path) {
    const double share = static_cast<double>(weight) / total;
    if (share < kNoticeableShare || weight < kFewestSamples) continue;
    log::info(
        fmt::format("  unnamed   {:>6}  in {}: install its debug symbols, or set DEBUGINFOD_URLS",
                    percent(share), path));
  }
}

void print_longest_stall(const Profile& profile) {
  if (const std::vector<Stall> stalls = find_stalls(profile); !stalls.empty()) {
    log::info(fmt::format(
        "  stalls    the longest turn of the event loop took {} ({}); see report --stalls",
        show_milliseconds(milliseconds(stalls[0].duration)), stalls[0].label()));
  }
}

void print_waits(const Profile& profile) {
  const StackWeights weights = weigh(profile, kWaitTime);
  const std::uint64_t total = total_of(weights).sum;
  log::info(fmt::format("  waits     {:.2f} s over all threads; see report --weight wait",
                        seconds(total)));
  std::size_t count = kTopFunctions;
  for (const ReportRow& row : sum_groups(profile, by_waiter(profile), weights)) {
    if (count-- == 0) return;
    log::info(fmt::format("            {:>6}  {}",
                          percent(static_cast<double>(row.self.sum) / static_cast<double>(total)),
                          row.name));
  }
}

}  // namespace

void print_diagnostics(const Profile& profile) {
  for (const Diagnostic& diagnostic : profile.diagnostics)
    log::warning(Error(diagnostic.text, diagnostic.hint));
}

void print_file(const std::string& path, std::uint64_t bytes) {
  log::info(
      fmt::format("ocsampled: wrote {} ({}){}", path, show_bytes(static_cast<double>(bytes)),
                  format_of(path) == FileFormat::kFirefox
                      ? "; see it with ocsampled report or open, or on https://profiler.firefox.com"
                      : ""));
}

void print_summary(const Profile& profile, const Statistics& statistics, const std::string& path,
                   std::uint64_t bytes) {
  const Tally& tally = statistics.tally;
  print_diagnostics(profile);
  print_file(path, bytes);
  if (tally.samples == 0) {
    log::info("  no samples: nothing that was recorded used the CPU for long enough");
    print_longest_stall(profile);
    print_memory_peak(profile);
    if (profile.has_samples(kWaitTime.series)) return print_waits(profile);
    log::info("  to see what it waits for, record with --wall, or run ocsampled stacks --pid PID");
    return;
  }
  log::info(fmt::format(
      "  samples   {}, for {:.2f} s of CPU time in {:.2f} s{}", tally.samples,
      seconds(tally.weight * statistics.interval), seconds(statistics.duration),
      statistics.processes > 1 ? fmt::format(", from {} processes", statistics.processes) : ""));
  log::info(
      fmt::format("  stacks    {} complete, {} incomplete{}, {} lost; the deepest has {} frames",
                  percent(statistics.share(tally.weight_by_status[OCS_COMPLETE])),
                  percent(statistics.share(tally.incomplete())), main_reason(tally),
                  percent(statistics.share(statistics.kernel.lost_weight)), tally.max_depth));
  // The overhead can exceed --max-overhead, as subsampling cannot cut the fixed cost of a tick.
  const bool over_budget =
      statistics.overhead() > statistics.overhead_budget && tally.weight >= 500;
  log::info(fmt::format("  overhead  {} in the stack walks{}", percent(statistics.overhead()),
                        over_budget ? ", which is over --max-overhead: use a lower -F" : ""));

  const StackWeights weights = weigh(profile, kCpuTime);
  const auto share = [&](std::uint64_t weight) {
    return percent(static_cast<double>(weight) / static_cast<double>(statistics.tally.weight));
  };
  const Collections collections = sum_collections(profile, weights);
  const GcTime& gc = collections.all;
  if (collections.is_measured) {
    const std::optional<GcAdvice> advice = advise_on_gc(profile, gc, tally.weight);
    log::info(fmt::format("  GC        {} ({} minor, {} major){}", share(gc.total()),
                          share(gc.minor()), share(gc.total() - gc.minor()),
                          advice && !advice->trials.empty()
                              ? "; try OCAMLRUNPARAM=" + advice->trials.front().settings
                              : ""));
  } else {
    log::info("  GC        not measured: no stack names a function of the OCaml runtime");
  }
  if (const std::vector<GcPause> pauses = find_pauses(profile); !pauses.empty()) {
    log::info(fmt::format("  pauses    the longest took {} ({}, in {}); see report --pauses",
                          show_milliseconds(1000 * seconds(pauses[0].duration)), pauses[0].kind,
                          pauses[0].function));
  }
  print_longest_stall(profile);
  if (gc.domain_sync() * 100 >= tally.weight)
    log::info(fmt::format("  domains   {} in stopping and waiting for each other",
                          share(gc.domain_sync())));
  print_memory_peak(profile);
  print_top_functions(profile, weights);
  print_unnamed(profile, weights);
  if (profile.has_samples(kWaitTime.series)) print_waits(profile);
  if (statistics.allocation.enabled) print_allocation_summary(profile, statistics);
}

}  // namespace ocs
