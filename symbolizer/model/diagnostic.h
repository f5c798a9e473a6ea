// A diagnostic is a warning that is stored with a profile, as it limits what the samples can show.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

namespace ocs {

// A DiagnosticScope says which reports a diagnostic applies to.
enum class DiagnosticScope : std::uint8_t { kEverything, kAllocation, kLifetimes };
inline constexpr std::array kDiagnosticScopeNames = {"everything", "allocation", "lifetimes"};

struct Diagnostic {
  enum class Kind : std::uint8_t {
    kOther,  // Profile files keep no kind, so a diagnostic that was read from one has kOther.
    kLostSamples,
    kLostWaits,
    kLostTurns,
    kMissedWaits,
    kDroppedWrites,
    kThrottled,
    kCpuCameOnline,
    kMissedProcesses,
    kUnexaminedProcesses,
    kLostProcessEvents,
    kSkipped32Bit,
    kCpuTimeMismatch,
    kKilled,
    kOutlived,
    kEndedEarly,
    kHistoryGap,
    kAllocationRefused,
    kUntrackedSamples,
    kCoverage,
    kLargeBlocksUnseen,
    kUnwatchedStart,
    kUnsettled,
    kMissedPeak,
    kMissingRoots,
    kLostPointers,
  };

  Kind kind = Kind::kOther;
  std::string text;
  // `figures` has the numbers that `text` mentions, by name, for programs to read.
  std::map<std::string, double> figures{};
  std::string hint{};
  DiagnosticScope scope = DiagnosticScope::kEverything;
};

// The names of diagnostics in the protocol and in --stats, in the order of Diagnostic::Kind.
inline constexpr std::array kDiagnosticNames = {"other",
                                                "lost_samples",
                                                "lost_waits",
                                                "lost_turns",
                                                "missed_waits",
                                                "dropped_writes",
                                                "throttled",
                                                "cpu_came_online",
                                                "missed_processes",
                                                "unexamined_processes",
                                                "lost_process_events",
                                                "skipped_32_bit",
                                                "cpu_time_mismatch",
                                                "killed",
                                                "outlived",
                                                "ended_early",
                                                "history_gap",
                                                "allocation_refused",
                                                "untracked_samples",
                                                "coverage",
                                                "large_blocks_unseen",
                                                "unwatched_start",
                                                "unsettled",
                                                "missed_peak",
                                                "missing_roots",
                                                "lost_pointers"};
static_assert(kDiagnosticNames.size() ==
              static_cast<std::size_t>(Diagnostic::Kind::kLostPointers) + 1);

}  // namespace ocs
