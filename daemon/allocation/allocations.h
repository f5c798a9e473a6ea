#pragma once

#include "daemon/allocation/heap_watcher.h"
#include "daemon/capture/assembler.h"
#include "daemon/capture/processes.h"

namespace ocs {

// Finds the minor heaps of the processes that the timer samples, and has each one watched.
class Allocations {
 public:
  Allocations(const Settings& settings, Sampler& sampler, Processes& processes);

  // Takes each of the timer's samples.
  void note_tick(const Walk& walk);
  void note_promotion(const ocs_header& sample) {
    promotions_.emplace_back(sample.time, sample.tid);
  }

  [[nodiscard]] Time due() const;
  void work();
  // Disarms everything.
  void stop();
  // After the last sample is in. Adds to `caveats` what the results lack.
  [[nodiscard]] AllocationTotals finish(std::span<const std::shared_ptr<Lifetime>> lifetimes,
                                        std::vector<std::string>& caveats);

 private:
  struct Subject {
    std::shared_ptr<Lifetime> lifetime;
    std::optional<Runtime> runtime{};
    bool refused = false;
    std::map<std::uint64_t, HeapWatcher> heaps{};  // By the address of Caml_state.
    // Threads that have no heap of their own, such as OCaml 5's backup threads, may still collect
    // one.
    std::map<Pid, Breakpoint> bystanders{};
    HeapReading totals{};
    Time next_census = 0;
  };
  using Key = std::pair<Pid, Time>;  // A Process's id and start.

  void watch(Process& process, Subject& subject, const Walk& walk);
  void add_heap(const Process& process, Subject& subject, const Walk& walk);
  void take_census(Pid pid, Subject& subject);
  void drop_heaps(Subject& subject, const std::vector<Pid>& living);
  static void record_counts(Subject& subject);
  void complete(Pid thread, RawAllocation& allocation) const;
  void refuse(Subject& subject, const Error& why);

  Watching watching_;
  Processes& processes_;
  std::map<Key, Subject> subjects_;
  std::vector<std::uint32_t> free_indexes_;
  std::vector<std::pair<Time, Pid>> promotions_;
  std::multimap<Pid, std::shared_ptr<const HeapWatcher::Correction>> corrections_;  // By thread.
  std::set<std::string> refusals_;
  std::uint64_t unfollowed_ = 0;
  double cost_ns_ = 0;
  bool stopped_ = false;
};

}  // namespace ocs
