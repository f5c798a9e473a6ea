// Sums the time in the garbage collector, by phase and by the function that triggered it.
#pragma once

#include <array>
#include <numeric>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/analysis/weights.h"

namespace ocs {

// kDomainSync is shown beside the collector's work, and is no part of its total.
enum class GcPhase : std::uint8_t {
  kMinor,
  kMarking,
  kSweeping,
  kCompaction,
  kOtherMajor,
  kDomainSync
};
inline constexpr std::array kGcPhaseNames = {"minor",      "marking",     "sweeping",
                                             "compaction", "other_major", "domain_sync"};

struct GcTime {
  std::string trigger;
  std::array<std::uint64_t, kGcPhaseNames.size()> phases{};

  [[nodiscard]] std::uint64_t minor() const { return phases[0]; }
  [[nodiscard]] std::uint64_t domain_sync() const { return phases.back(); }
  [[nodiscard]] std::uint64_t total() const {
    return std::accumulate(phases.begin(), phases.end(), std::uint64_t{0}) - domain_sync();
  }
};

struct Collections {
  GcTime all;
  std::vector<GcTime> by_trigger;  // A trigger is the innermost OCaml function.
  // Whether any stack names a function of the runtime. Otherwise a collection would go unseen.
  bool is_measured = false;
};

// The phase that each stack is in, if any.
[[nodiscard]] Grouping by_gc_phase(const Profile& profile);

// Includes the kernel's work under a collection.
[[nodiscard]] Collections sum_collections(const Profile& profile, const StackWeights& weights);

}  // namespace ocs
