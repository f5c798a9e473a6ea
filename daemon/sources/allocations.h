// The data source of allocation samples. AllocationSource finds the minor heaps of the processes
// that the timer samples, and gives each heap a HeapWatcher.
#pragma once

#include "daemon/sources/censuses.h"
#include "daemon/sources/heap_watcher.h"
#include "daemon/sources/tracked_blocks.h"

namespace ocs {

class AllocationSource final : public DataSource {
 public:
  explicit AllocationSource(TraceContext& trace);

  void configure(TraceConfig& config) override;
  // Consumes the BPF records that report a sampled block's promotion or death.
  bool on_record(const ocs_header& header, Bytes record) override;
  void on_sample(const Walk& walk) override;
  Time poll(Time now) override;
  void stop(Time now) override;
  // Takes the last censuses, while the collector's breakpoints still track the sampled blocks.
  void take_last_samples() override;
  // Calibrates the samples against the runtime's counts, and adds their lifetimes and live bytes.
  void flush(Batch& batch, Statistics& statistics) override;

 private:
  struct Watched {
    std::shared_ptr<RecordedProcess> recorded;
    std::optional<ProcessRuntime> runtime{};
    bool refused = false;
    std::unique_ptr<TrackedBlocks> tracked{};
    // The watcher of each minor heap, by the address of its Caml_state.
    std::map<std::uint64_t, HeapWatcher> heaps{};
    // Breakpoints in the GC for threads with no heap of their own, such as OCaml 5's backup
    // threads, which may still run a collection.
    std::map<Pid, std::array<PerfEvent, 2>> other_threads{};
    // Until this time, a thread's debug registers may still be taken by its closed `other_threads`.
    std::map<Pid, Time> released_until{};
    std::optional<std::size_t> program{};  // The number in `censuses_`, once a heap is found.
    HeapReading totals{};
    Time next_scan = 0;
  };
  using Key = std::pair<Pid, Time>;  // A key is a Process's id and start.

  void watch(Process& process, Watched& watched, const Walk& walk);
  void add_heap(const Process& process, Watched& watched, const Walk& walk);
  void scan_threads(Pid pid, Watched& watched);
  [[nodiscard]] std::array<PerfEvent, 2> watch_collector(Pid thread,
                                                         const ProcessRuntime& runtime) const;
  void drop_heaps(Watched& watched, const std::vector<Pid>& living);
  void drop(Watched& watched);
  void record_counts(Watched& watched);
  void refuse(Watched& watched, const Error& why);

  Watching watching_;
  std::map<Key, Watched> watched_;
  std::vector<std::uint32_t> free_indexes_;  // The unused entries of the BPF map `heaps`,
  std::vector<std::uint32_t> free_lists_;    // and of `tracked_blocks`.
  HeapObservations observations_;
  Censuses censuses_{trace()};
  std::map<std::string, std::string> refusals_;  // The text of each refusal, with its hint.
  std::uint64_t untracked_ = 0;
  double cost_ns_ = 0;
  bool stopped_ = false;
};

}  // namespace ocs
