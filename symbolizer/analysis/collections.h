// Sums the time in the garbage collector, by phase and by the function that triggered it.
#pragma once

#include <array>
#include <numeric>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/analysis/weights.h"

namespace ocs {

// The time in kDomainSync is shown beside the GC's phases, but is not part of the GC's total.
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
  // A collection's trigger is the innermost OCaml function on its stack.
  std::vector<GcTime> by_trigger;
  // Whether any stack has a named function of the runtime. If none has, GC time cannot be seen.
  bool is_measured = false;
};

// Groups the sampled stacks by GC phase. A stack outside the GC is in no group.
[[nodiscard]] Grouping by_gc_phase(const Profile& profile);

// Sums the time in the GC, including the kernel's work under a collection.
[[nodiscard]] Collections sum_collections(const Profile& profile, const StackWeights& weights);

}  // namespace ocs
