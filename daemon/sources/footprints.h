// Reads how much memory the sampled processes take: the resident size over time for a recording,
// and the size of the heap for the history.
#pragma once

#include <set>

#include "daemon/pipeline/pipeline.h"

namespace ocs {

class Footprints {
 public:
  Footprints(Processes& processes, bool reads_heaps)
      : processes_(processes), reads_heaps_(reads_heaps) {}

  void note_sample(const Walk& walk);
  // Adds to each process's counter, if it is time to.
  void record_resident();
  // Covers the processes that were sampled since the last call.
  void read_heap_sizes();

 private:
  struct Target {
    std::shared_ptr<RecordedProcess> recorded;
    std::int64_t resident = 0;
    std::set<std::uint64_t> states{};  // Any of these may be the address of a Caml_state.
    bool sampled = false;
  };

  // Forgets the processes that have ended.
  void for_each_running(const std::function<void(Process&, Target&)>& visit);
  static void add_resident(Target& target);

  Processes& processes_;
  bool reads_heaps_;
  std::map<Pid, Target> targets_;
  Time next_reading_ = 0;
};

}  // namespace ocs
