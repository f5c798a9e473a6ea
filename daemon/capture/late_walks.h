#pragma once

#include <deque>

#include "bpf/host_walker.h"
#include "daemon/capture/aggregator.h"
#include "daemon/capture/processes.h"

namespace ocs {

// Takes each sample to the aggregator. One that met code with no table yet waits here with its copy
// of the stack, and is walked on the host once the table exists. That is what makes a compiler run
// of 30 ms complete.
class LateWalks {
 public:
  // The end of the pool, which is kept for the layout of the walk in hand.
  static constexpr std::size_t kReservedWords =
      OCS_MAX_MAPPINGS * sizeof(ocs_mapping) / sizeof(std::uint32_t);

  LateWalks(std::span<std::uint32_t> pool, Processes& processes, Aggregator& aggregator)
      : pool_(pool), walker_(pool.data()), processes_(processes), aggregator_(aggregator) {}

  void add(Walk walk);
  // For when files have changed.
  void retry();
  // Counts those that still wait as incomplete.
  void give_up();

  [[nodiscard]] Time oldest() const;

 private:
  // Returns false if the sample is to wait. It does not if `now_or_never`.
  bool finish(Walk& walk, bool now_or_never);
  ocs_status walk_snapshot(Walk& walk, const Layout& layout);

  std::span<std::uint32_t> pool_;
  HostWalker walker_;
  Processes& processes_;
  Aggregator& aggregator_;
  std::deque<Walk> waiting_;
  std::size_t waiting_bytes_ = 0;
};

}  // namespace ocs
