// Compares the allocation samples with the runtime's own counts, and corrects them.
#pragma once

#include "daemon/estimator/estimators.h"
#include "daemon/estimator/lifetimes.h"

namespace ocs {

// These are in bytes, and cover the time in which heaps were watched.
struct AllocationTotals {
  struct Coverage {
    std::uint64_t estimated;
    std::uint64_t counted;

    [[nodiscard]] double ratio() const {
      return static_cast<double>(estimated) / std::max(static_cast<double>(counted), 1.0);
    }
  };

  bool enabled = false;
  std::uint64_t watched_processes = 0;  // With none, the other figures were not measured.
  std::uint64_t samples = 0;
  std::uint64_t promoted_samples = 0;
  Coverage minor{};
  Coverage promoted{};
  Coverage major{};  // This was allocated straight in the major heap.
  // New processes allocated this much before their heaps were found.
  std::uint64_t unwatched = 0;
  std::uint64_t cost_ns = 0;
};

// All that was learnt about the heaps beside the samples.
struct HeapObservations {
  struct Corrections {
    Correction minor;
    std::vector<Correction> major;  // They are in time order.
  };

  std::map<std::shared_ptr<RecordedProcess>, std::vector<HeapReading>> readings;
  std::multimap<Pid, std::shared_ptr<const Corrections>> corrections;  // They are keyed by thread.
  std::vector<std::pair<Time, Pid>> promotions;  // The time and the thread of each promoted sample.
  BlockLifetimes lifetimes;
  std::uint64_t unwatched_bytes = 0;
};

// Labels and corrects the batch's samples, and adds the counters of its processes. Where an
// estimate then differs from the runtime's count by no more than sampling noise, the count is the
// better total, and the weights are scaled to it. Any other difference is left, and described in
// `caveats`. The result has the estimates as they were before that scaling.
[[nodiscard]] AllocationTotals calibrate_allocations(Batch& batch, HeapObservations observations,
                                                     std::vector<std::string>& caveats);

}  // namespace ocs
