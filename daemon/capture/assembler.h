#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "daemon/capture/snapshot.h"
#include "daemon/system/clock.h"
#include "daemon/system/proc.h"

namespace ocs {

// One sample, as far as the kernel took it.
struct Walk {
  ocs_header header;
  Time as_of;
  std::uint32_t weight;
  ocs_status status;
  std::string thread_name;
  std::vector<std::uint64_t> tokens;
  // If there is one, `tokens` has the kernel's frames only, and the rest are to be walked from it.
  std::shared_ptr<const Snapshot> snapshot;
  // As in ocs_sample.
  std::uint64_t domain_state = 0;
  std::uint64_t young_pointer = 0;
  std::uint64_t bytes = 0;
  ocs_source source = OCS_FROM_TIMER;
  std::uint32_t word = 0;
};

// Puts together the records that make up a sample. Those of different CPUs come interleaved.
class Assembler {
 public:
  // Takes any record but an exit, and returns a sample if this one completes it.
  [[nodiscard]] std::optional<Walk> add(Bytes record);
  // Drops the parts of samples that were thinned or lost halfway.
  void forget_before(Time time);

 private:
  using Key = std::pair<Time, Pid>;
  struct Chunks {
    Time time = 0;
    std::vector<std::uint64_t> tokens;
  };

  std::vector<std::uint64_t>& tokens_for(const ocs_header& header);
  std::shared_ptr<const Snapshot> take_snapshot(const ocs_header& header);
  Snapshot& snapshot_for(const ocs_header& header);
  Walk finish_sample(Bytes record);
  void keep_parting(std::shared_ptr<const Snapshot> snapshot);
  void drop_parting(Pid thread);

  std::map<Pid, Chunks> chunks_;  // By thread.
  std::map<Key, std::shared_ptr<Snapshot>> snapshots_;
  // By thread: the stack with which it called exit or exec, while that call may be running.
  std::map<Pid, std::shared_ptr<const Snapshot>> partings_;
  std::deque<Key> parting_order_;
  std::size_t parting_bytes_ = 0;
};

}  // namespace ocs
