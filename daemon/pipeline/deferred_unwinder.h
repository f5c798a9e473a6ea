// Takes each sample to the aggregator. One that met code with no table yet waits here with its copy
// of the stack, and is walked on the host once the table exists. So even a run of 30 ms is
// complete.
#pragma once

#include <deque>

#include "bpf/walker/userspace_walker.h"
#include "daemon/pipeline/aggregator.h"
#include "daemon/process/processes.h"

namespace ocs {

class DeferredUnwinder {
 public:
  // This much at the end of the pool is kept for the mappings of the current walk.
  static constexpr std::size_t kReservedWords =
      OCS_MAX_MAPPINGS * sizeof(ocs_mapping) / sizeof(std::uint32_t);

  DeferredUnwinder(std::span<std::uint32_t> pool, Processes& processes, Aggregator& aggregator)
      : pool_(pool), walker_(pool), processes_(processes), aggregator_(aggregator) {}

  void add(Walk walk);
  // Fills in the pages of the stack_copy that a walk of it needs, from the process itself.
  void copy_stack(StackCopy& stack_copy, const MemoryReader& read_page);
  // Tries the waiting samples again, after a file has been loaded.
  void retry();
  // Counts those that still wait as incomplete.
  void give_up();

  [[nodiscard]] Time oldest() const;

 private:
  // Returns false if the sample must wait, which it never does with `now_or_never`.
  bool finish(Walk& walk, bool now_or_never);
  ocs_status walk_stack(const ocs_registers& registers, const Layout& layout,
                        const MemoryReader& read, std::vector<std::uint64_t>& tokens);

  std::span<std::uint32_t> pool_;
  UserspaceWalker walker_;
  Processes& processes_;
  Aggregator& aggregator_;
  std::deque<Walk> waiting_;
  std::size_t waiting_bytes_ = 0;
};

}  // namespace ocs
