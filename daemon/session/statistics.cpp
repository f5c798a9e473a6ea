#include "daemon/session/statistics.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "daemon/linux/proc.h"
#include "daemon/session/caveats.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

std::map<std::string, std::uint64_t> incomplete_by_reason(const Tally& tally) {
  std::map<std::string, std::uint64_t> weights;
  for (std::size_t status = OCS_COMPLETE + 1; status < OCS_STATUS_COUNT; status++) {
    if (const auto weight = tally.weight_by_status.at(status))
      weights[kReasons.at(status)] = weight;
  }
  return weights;
}

// The members of the JSON that are plain numbers, for both directions.
void for_each_count(auto& statistics, auto visit) {
  visit("samples", statistics.tally.samples);
  visit("weight", statistics.tally.weight);
  visit("lost", statistics.kernel.lost_weight);
  visit("frames", statistics.tally.frames);
  visit("max_depth", statistics.tally.max_depth);
  visit("bpf_ns", statistics.kernel.bpf_ns);
  visit("map_bytes", statistics.map_bytes);
  visit("interval_ns", statistics.interval);
  visit("duration_ns", statistics.duration);
  visit("late_samples", statistics.tally.deferred_samples);
  visit("skipped_32_bit", statistics.kernel.skipped_32_bit);
  visit("lost_wait_ns", statistics.kernel.lost_wait_ns);
  visit("missed_waits", statistics.kernel.missed_waits);
  visit("dropped_writes", statistics.kernel.dropped_writes);
  visit("processes", statistics.processes);
  visit("missed_processes", statistics.kernel.missed_processes);
  visit("unexamined_processes", statistics.unexamined_processes);
  visit("event_overflows", statistics.event_overflows);
  visit("cpu_starts", statistics.cpu_starts);
  visit("throttles", statistics.throttles);
  visit("cpu_time_mismatches", statistics.cpu_time_mismatches);
  visit("running_processes", statistics.running_processes);
  visit("unusable_files", statistics.unusable_files);
  visit("peak_open_files", statistics.peak_open_files);
  visit("peak_table_bytes", statistics.peak_table_bytes);
  auto& allocation = statistics.allocation;
  if (!allocation.enabled) return;
  visit("watched_processes", allocation.watched_processes);
  visit("allocation_samples", allocation.samples);
  visit("promoted_samples", allocation.promoted_samples);
  visit("minor_bytes_estimated", allocation.minor.estimated);
  visit("minor_bytes_counted", allocation.minor.counted);
  visit("promoted_bytes_estimated", allocation.promoted.estimated);
  visit("promoted_bytes_counted", allocation.promoted.counted);
  visit("major_bytes_estimated", allocation.major.estimated);
  visit("major_bytes_counted", allocation.major.counted);
  visit("unwatched_bytes", allocation.unwatched);
  visit("allocation_ns", allocation.cost_ns);
}

}  // namespace

double Statistics::share(std::uint64_t weight) const {
  return static_cast<double>(weight) /
         static_cast<double>(std::max<std::uint64_t>(tally.weight + kernel.lost_weight, 1));
}

double Statistics::overhead() const { return share(kernel.bpf_ns) / static_cast<double>(interval); }

std::vector<Figure> figures_of(const Statistics& statistics) {
  using enum Figure::Unit;
  const Tally& tally = statistics.tally;
  const auto count = [](std::uint64_t number) { return static_cast<double>(number); };
  std::vector<Figure> figures = {
      {"Samples", kCount, count(tally.samples)},
      {"Sampled CPU time", kMilliseconds, count(tally.weight * statistics.interval) / kMillisecond},
      {"Complete stacks", kShare, statistics.share(tally.weight_by_status[OCS_COMPLETE])},
      {"Incomplete stacks", kShare, statistics.share(tally.incomplete())},
      {"Lost samples", kCount, count(statistics.kernel.lost_weight)},
      {"Deepest stack", kCount, count(tally.max_depth)},
      {"Sampling overhead", kShare, statistics.overhead()},
      {"Processes", kCount, count(statistics.processes)},
  };
  for (const auto& [reason, weight] : incomplete_by_reason(tally)) {
    figures.push_back({"Incomplete: " + reason, kCount, count(weight)});
  }
  for (const Error& caveat : caveats_of(statistics))
    figures.push_back({kCaveat, kText, caveat.what()});
  if (statistics.kernel.missed_processes != 0) {
    figures.push_back({"Processes missed", kCount, count(statistics.kernel.missed_processes)});
  }
  if (statistics.unexamined_processes != 0) {
    figures.push_back({"Processes not examined", kCount, count(statistics.unexamined_processes)});
  }
  if (!statistics.ocaml_versions.empty()) {
    figures.push_back({"OCaml version", kText,
                       printable(fmt::format("{}", fmt::join(statistics.ocaml_versions, ", ")))});
  }
  return figures;
}

nlohmann::json to_json(const Statistics& statistics) {
  const std::uint64_t own_bytes = proc::status_bytes(static_cast<Pid>(getpid()), "VmHWM");
  nlohmann::json figures = {
      {"incomplete", incomplete_by_reason(statistics.tally)},
      {"cpu_ns", read_clock(CLOCK_PROCESS_CPUTIME_ID) + statistics.helpers.cpu_ns},
      {"peak_rss_bytes", own_bytes -
                             (own_bytes > statistics.mapped_bytes ? statistics.mapped_bytes : 0) +
                             statistics.helpers.peak_rss_bytes},
      {"verified_instructions", statistics.verified_instructions},
  };
  for_each_count(statistics, [&](const char* key, std::uint64_t count) { figures[key] = count; });
  return figures;
}

Statistics statistics_from_json(const nlohmann::json& figures) {
  Statistics statistics{};
  statistics.allocation.enabled = figures.contains("allocation_samples");
  for_each_count(statistics, [&](const char* key, auto& count) { figures.at(key).get_to(count); });
  statistics.helpers = {figures.at("cpu_ns"), figures.at("peak_rss_bytes")};
  figures.at("verified_instructions").get_to(statistics.verified_instructions);
  auto& weights = statistics.tally.weight_by_status;
  weights[OCS_COMPLETE] = statistics.tally.weight;
  for (std::size_t status = OCS_COMPLETE + 1; status < OCS_STATUS_COUNT; status++) {
    weights.at(status) = figures.at("incomplete").value(kReasons.at(status), std::uint64_t{0});
    weights[OCS_COMPLETE] -= weights.at(status);
  }
  return statistics;
}

}  // namespace ocs
