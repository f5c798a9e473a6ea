// The figures of one recording.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>

#include "daemon/estimator/calibration.h"
#include "daemon/pipeline/aggregator.h"
#include "daemon/sandbox/parser.h"

namespace ocs {

struct Statistics {
  Tally tally;
  ocs_counters kernel;
  Time interval = 0;
  Time duration = 0;
  double overhead_budget = 0;
  std::uint64_t processes = 0;
  std::uint64_t unexamined_processes = 0;
  std::uint64_t event_overflows = 0;
  std::uint64_t cpu_starts = 0;
  std::uint64_t throttles = 0;
  std::uint64_t cpu_time_mismatches = 0;
  std::uint64_t running_processes = 0;  // These were still running at the end.
  std::uint64_t unusable_files = 0;
  std::uint64_t peak_open_files = 0;
  std::uint64_t peak_table_bytes = 0;
  std::uint64_t map_bytes = 0;
  std::uint64_t mapped_bytes = 0;
  AllocationTotals allocation{};
  Parser::Usage helpers{};  // This is the usage of the other processes that worked for it.
  std::set<std::string> ocaml_versions;
  std::map<std::string, std::uint32_t> verified_instructions{};

  // Returns a weight's share of all the weight, kept or lost.
  [[nodiscard]] double share(std::uint64_t weight) const;
  // The time in the timer's BPF program, over the CPU time that was sampled.
  [[nodiscard]] double overhead() const;
};

// Returns the figures for the profile's info panel.
[[nodiscard]] std::vector<Figure> figures_of(const Statistics& statistics);

// Returns what schemas/stats.schema.json describes, with our own CPU time and memory up to now.
[[nodiscard]] nlohmann::json to_json(const Statistics& statistics);
[[nodiscard]] Statistics statistics_from_json(const nlohmann::json& figures);

}  // namespace ocs
