// Puts together the records that make up a sample. Those of different CPUs come interleaved.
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
  // If there is a stack_copy, `tokens` has only the kernel's frames, and the host walks the rest.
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
  // Takes any record but an exit, and returns a sample if this one completes it.
  [[nodiscard]] std::optional<Walk> add(Bytes record);
  // Drops the parts of samples that were subsampled or lost halfway.
  void forget_before(Time time);

 private:
  using Key = std::pair<Time, Pid>;
  struct Chunks {
    Time time = 0;
    std::vector<std::uint64_t> tokens;
  };

  std::vector<std::uint64_t>& tokens_for(const ocs_header& header);
  std::shared_ptr<const StackCopy> take_stack_copy(const ocs_header& header);
  StackCopy& stack_copy_for(const ocs_header& header);
  Walk finish_sample(Bytes record);
  void keep_final_stack(std::shared_ptr<const StackCopy> stack_copy);
  void drop_final_stack(Pid thread);

  std::map<Pid, Chunks> chunks_;  // They are keyed by thread.
  std::map<Key, std::shared_ptr<StackCopy>> stack_copies_;
  // This holds the stack with which each thread called exit or exec, while that call may be
  // running.
  std::map<Pid, std::shared_ptr<const StackCopy>> final_stacks_;
  std::deque<Key> final_order_;
  std::size_t final_bytes_ = 0;
};

}  // namespace ocs
