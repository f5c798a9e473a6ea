// Passes samples to the Aggregator. A sample that met code with no unwind table yet waits here with
// its stack copy, and is unwound in userspace once the table exists. So even a run of 30 ms has
// complete stacks.
#pragma once

#include <deque>

#include "bpf/walker/userspace_walker.h"
#include "daemon/pipeline/aggregator.h"
#include "daemon/process/processes.h"

namespace ocs {

class DeferredUnwinder {
 public:
  // The last kReservedWords of the pool hold the list of mappings for the current userspace walk.
  static constexpr std::size_t kReservedWords =
      OCS_MAX_MAPPINGS * sizeof(ocs_mapping) / sizeof(std::uint32_t);

  DeferredUnwinder(std::span<std::uint32_t> pool, Processes& processes, Aggregator& aggregator)
      : pool_(pool), walker_(pool), processes_(processes), aggregator_(aggregator) {}

  void add(Walk walk);
  // Walks a thread's stack through `read_page`, and saves each page that it reads in `stack_copy`.
  void copy_stack(StackCopy& stack_copy, const MemoryReader& read_page);
  // Tries again to unwind the waiting samples, after an unwind table has been built.
  void retry();
  // Stops waiting for unwind tables, and adds the waiting samples with incomplete stacks.
  void give_up();

  [[nodiscard]] Time oldest() const;

 private:
  // Unwinds a sample and adds it to the batch. Returns false if the sample must wait for a file to
  // be parsed, which `is_last_attempt` rules out.
  bool finish(Walk& walk, bool is_last_attempt);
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
