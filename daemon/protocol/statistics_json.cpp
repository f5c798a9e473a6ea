#include "daemon/protocol/statistics_json.h"

#include <nlohmann/json.hpp>

namespace ocs {
namespace {

// Visits each numeric member of Statistics with its JSON key, for both writing and reading.
void for_each_count(auto& statistics, auto visit) {
  visit("samples", statistics.tally.samples);
  visit("weight", statistics.tally.weight);
  visit("lost", statistics.kernel.lost_weight);
  visit("frames", statistics.tally.frames);
  visit("max_depth", statistics.tally.max_depth);
  visit("bpf_ns", statistics.kernel.bpf_ns);
  visit("map_bytes", statistics.costs.map_bytes);
  visit("cpu_ns", statistics.costs.usage.cpu_ns);
  visit("peak_rss_bytes", statistics.costs.usage.peak_rss_bytes);
  visit("interval_ns", statistics.interval);
  visit("duration_ns", statistics.duration);
  visit("late_samples", statistics.tally.deferred_samples);
  visit("skipped_32_bit", statistics.kernel.skipped_32_bit);
  visit("lost_turns", statistics.kernel.lost_turns);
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
  visit("snapshots", allocation.censuses);
  visit("held_ns", allocation.held_ns);
  visit("longest_hold_ns", allocation.longest_hold_ns);
}

}  // namespace

void to_json(nlohmann::json& fields, const Statistics& statistics) {
  fields = {{"incomplete", statistics.tally.incomplete_by_reason()},
            {"verified_instructions", statistics.costs.verified_instructions}};
  for_each_count(statistics, [&](const char* key, std::uint64_t count) { fields[key] = count; });
}

void from_json(const nlohmann::json& fields, Statistics& statistics) {
  statistics.allocation.enabled = fields.contains("allocation_samples");
  for_each_count(statistics, [&](const char* key, auto& count) { fields.at(key).get_to(count); });
  fields.at("verified_instructions").get_to(statistics.costs.verified_instructions);
  auto& weights = statistics.tally.weight_by_status;
  weights[OCS_COMPLETE] = statistics.tally.weight;
  for (std::size_t status = OCS_COMPLETE + 1; status < OCS_STATUS_COUNT; status++) {
    weights.at(status) = fields.at("incomplete").value(kReasons.at(status), std::uint64_t{0});
    weights[OCS_COMPLETE] -= weights.at(status);
  }
}

}  // namespace ocs
