// Compares the allocation samples with the runtime's own counts, and corrects them.
#pragma once

#include "daemon/estimator/estimators.h"
#include "daemon/estimator/lifetimes.h"
#include "daemon/model/statistics.h"

namespace ocs {

// The data about the watched heaps, other than the allocation samples, that calibration needs.
struct HeapObservations {
  struct Corrections {
    Correction minor;
    std::vector<Correction> major;  // The major heap's corrections, in time order.
  };

  std::map<std::shared_ptr<RecordedProcess>, std::vector<HeapReading>> readings;
  // The weight corrections of the heaps that each thread has used, by thread id.
  std::multimap<Pid, std::shared_ptr<const Corrections>> corrections;
  std::vector<std::pair<Time, Pid>> promotions;  // The time and the thread of each promoted sample.
  BlockLifetimes lifetimes;
  std::uint64_t unwatched_bytes = 0;
};

// Labels and corrects the batch's allocation samples, and adds those of Marshal and the counters.
// Where an estimate then differs from the runtime's count by no more than sampling noise, the count
// is the better total, and the weights are scaled to it. Any other difference is left, and gets a
// diagnostic. The result has the estimates as they were before that scaling.
[[nodiscard]] AllocationTotals calibrate_allocations(Batch& batch, HeapObservations& observations);

}  // namespace ocs
