// The counts that describe a recording as a whole, for its summary and for --stats.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "daemon/model/batch.h"

namespace ocs {

// Sums over the samples of one series.
struct Tally {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
  std::uint64_t deferred_samples = 0;
  std::uint64_t frames = 0;
  std::uint64_t max_depth = 0;
  std::array<std::uint64_t, OCS_STATUS_COUNT> weight_by_status{};

  [[nodiscard]] std::uint64_t incomplete() const { return weight - weight_by_status[OCS_COMPLETE]; }
  [[nodiscard]] std::map<std::string, std::uint64_t> incomplete_by_reason() const;
};

// The bytes that were allocated while heaps were watched.
struct AllocationTotals {
  // The bytes allocated as estimated from the samples, and as counted by the runtime.
  struct Coverage {
    std::uint64_t estimated;
    std::uint64_t counted;

    [[nodiscard]] double ratio() const {
      return static_cast<double>(estimated) / std::max(static_cast<double>(counted), 1.0);
    }
  };

  bool enabled = false;
  // If no process's heap was watched, the byte counts of allocation mean nothing.
  std::uint64_t watched_processes = 0;
  std::uint64_t samples = 0;
  std::uint64_t promoted_samples = 0;
  Coverage minor{};
  Coverage promoted{};
  Coverage major{};             // Blocks that were allocated directly in the major heap.
  std::uint64_t unwatched = 0;  // Bytes that new processes allocated before their heaps were found.
  std::uint64_t cost_ns = 0;
  std::uint64_t censuses = 0;
  Time held_ns = 0;  // How long the censuses have held processes, in all and at most at once.
  Time longest_hold_ns = 0;
};

struct ResourceUsage {
  Time cpu_ns = 0;
  std::uint64_t peak_rss_bytes = 0;

  ResourceUsage& operator+=(const ResourceUsage& other) {
    cpu_ns += other.cpu_ns;
    peak_rss_bytes += other.peak_rss_bytes;
    return *this;
  }
};

// The CPU time and memory that ocsampled itself has used.
struct Costs {
  std::uint64_t map_bytes = 0;
  std::uint64_t mapped_bytes = 0;  // The part of our own resident size that is BPF maps.
  ResourceUsage usage{};           // The sum over our processes that have worked for the recording.
  std::map<std::string, std::uint32_t> verified_instructions{};
};

struct Statistics {
  Tally tally;
  ocs_counters kernel{};
  Time interval = 0;
  Time duration = 0;
  double overhead_budget = 0;
  std::uint64_t processes = 0;
  std::uint64_t unexamined_processes = 0;
  std::uint64_t event_overflows = 0;
  std::uint64_t cpu_starts = 0;
  std::uint64_t throttles = 0;
  std::uint64_t cpu_time_mismatches = 0;
  std::uint64_t running_processes = 0;  // The followed processes that outlived the recording.
  std::uint64_t unusable_files = 0;
  std::uint64_t peak_open_files = 0;
  std::uint64_t peak_table_bytes = 0;
  AllocationTotals allocation{};
  Costs costs{};
  std::set<std::string> ocaml_versions;

  // Returns `weight` as a share of the weight of all CPU samples, including lost ones.
  [[nodiscard]] double share(std::uint64_t weight) const;
  // Returns the time in the timer's BPF program, over the CPU time that was sampled.
  [[nodiscard]] double overhead() const;
};

// Returns the statistics as metadata, which the viewer shows in the profile's info panel.
[[nodiscard]] std::vector<Metadata> metadata_of(const Statistics& statistics);
// Returns a diagnostic for each kind of loss that the statistics have counted.
[[nodiscard]] std::vector<Diagnostic> diagnostics_of(const Statistics& statistics);

}  // namespace ocs
