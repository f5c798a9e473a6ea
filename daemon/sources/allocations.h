// The source of allocation samples. It finds the minor heaps of the processes that the timer
// samples, and has each one watched.
#pragma once

#include "daemon/pipeline/pipeline.h"
#include "daemon/sources/heap_watcher.h"

namespace ocs {

class Allocations {
 public:
  Allocations(const Settings& settings, Sampler& sampler, Processes& processes);

  void note_sample(const Walk& walk);
  // Takes the record of a promotion or a death.
  void note_block(Bytes record);

  [[nodiscard]] Time due() const;
  void work();
  // Turns off every breakpoint.
  void stop();
  // Settles the samples of the last batch, and adds its figures and caveats.
  [[nodiscard]] AllocationTotals finish(Batch& batch);

 private:
  struct Target {
    std::shared_ptr<RecordedProcess> recorded;
    std::optional<ProcessRuntime> runtime{};
    bool refused = false;
    std::map<std::uint64_t, HeapWatcher> heaps{};  // The key is the address of Caml_state.
    // A thread with no heap of its own, such as OCaml 5's backup thread, may still collect one.
    std::map<Pid, std::array<Breakpoint, 2>> other_threads{};
    HeapReading totals{};
    Time next_scan = 0;
  };
  using Key = std::pair<Pid, Time>;  // It is a Process's id and start.

  void watch(Process& process, Target& target, const Walk& walk);
  void add_heap(const Process& process, Target& target, const Walk& walk);
  void scan_threads(Pid pid, Target& target);
  void drop_heaps(Target& target, const std::vector<Pid>& living);
  void record_counts(Target& target);
  void refuse(Target& target, const Error& why);

  Watching watching_;
  Processes& processes_;
  std::map<Key, Target> targets_;
  std::vector<std::uint32_t> free_indexes_;
  HeapObservations observations_;
  std::set<std::string> refusals_;
  std::uint64_t unfollowed_ = 0;
  double cost_ns_ = 0;
  bool stopped_ = false;
};

}  // namespace ocs
