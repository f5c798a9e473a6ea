// Sets the samples of allocation beside the runtime's own counts.
#pragma once

#include <memory>
#include <span>

#include "daemon/capture/lifetime.h"

namespace ocs {

// In bytes, over the time that heaps were watched.
struct AllocationTotals {
  struct Coverage {
    std::uint64_t estimated;
    std::uint64_t counted;

    [[nodiscard]] double ratio() const {
      return static_cast<double>(estimated) / std::max(static_cast<double>(counted), 1.0);
    }
  };

  bool enabled = false;
  std::uint64_t samples = 0;
  std::uint64_t promoted_samples = 0;
  Coverage minor{};
  Coverage promoted{};
  Coverage major{};  // Allocated straight there.
  std::uint64_t unwatched =
      0;  // By processes that began in the recording, before their first sample.
  std::uint64_t cost_ns = 0;
};

// Where an estimate differs from the count by no more than sampling noise, the count is the better
// total, and the samples' weights are scaled to it. Any other difference is left, and described in
// `caveats`. The result has the estimates as they were.
[[nodiscard]] AllocationTotals settle_allocations(
    std::span<const std::shared_ptr<Lifetime>> lifetimes, std::vector<std::string>& caveats);

}  // namespace ocs
