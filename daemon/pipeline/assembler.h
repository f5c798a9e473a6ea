// Joins the ring buffer records that make up each sample. Different CPUs' records are interleaved.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "daemon/model/batch.h"
#include "daemon/pipeline/stack_copy.h"

namespace ocs {

// One sample, as far as the kernel has walked it. Its fields are those of ocs_sample.
struct Walk {
  ocs_header header;
  Time as_of;
  std::uint32_t weight;
  ocs_status status;
  std::string thread_name;
  std::vector<std::uint64_t> tokens;
  // With a `stack_copy`, `tokens` has only kernel frames, and deferred unwinding adds the rest.
  std::shared_ptr<const StackCopy> stack_copy;
  std::uint64_t domain_state = 0;
  std::uint64_t young_pointer = 0;
  std::uint64_t value = 1;
  SeriesId series{};
  Labels labels = 0;
  std::uint32_t detail = OCS_NO_DETAIL;
  std::uint64_t queued = 0;
};

class Assembler {
 public:
  // Takes a record of the ring buffer, and returns a sample if the record completes one.
  [[nodiscard]] std::optional<Walk> add(Bytes record);
  // Drops the stale records of samples that were never completed, through subsampling or loss.
  void forget_before(Time time);

 private:
  using Key = std::pair<Time, Pid>;
  struct Chunks {
    Time time = 0;
    std::vector<std::uint64_t> tokens;
  };

  // The tokens of an unfinished sample are keyed by its thread and series, as a timer tick can
  // interrupt the same thread's walk for a wait.
  using ChunkMap = std::map<std::pair<Pid, std::uint16_t>, Chunks>;

  ChunkMap::iterator add_tokens(Bytes record);
  std::shared_ptr<const StackCopy> take_stack_copy(const ocs_header& header);
  StackCopy& stack_copy_for(const ocs_header& header);
  Walk finish_sample(Bytes record);
  void keep_final_stack(std::shared_ptr<const StackCopy> stack_copy);
  void drop_final_stack(Pid thread);

  ChunkMap chunks_;
  std::map<Key, std::shared_ptr<StackCopy>> stack_copies_;
  // The stack copy that each thread left on entering exit or exec, for samples during that call.
  std::map<Pid, std::shared_ptr<const StackCopy>> final_stacks_;
  std::deque<Key> final_order_;
  std::size_t final_bytes_ = 0;
};

}  // namespace ocs
