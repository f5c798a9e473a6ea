// The source that reads how much memory the sampled processes take, and their collectors' state.
#pragma once

#include "daemon/sources/data_source.h"
#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

// A process is read only after it has had a sample, so an idle one costs nothing.
class MemorySource final : public DataSource {
 public:
  // Readings are at least `interval` apart. With `wakes_early`, a trace's first second has more.
  MemorySource(TraceContext& trace, Time interval, bool wakes_early)
      : DataSource(trace), interval_(interval), wakes_early_(wakes_early) {}

  void start(Time now) override { start_ = now; }
  bool on_record(const ocs_header& header, Bytes record) override;
  void on_sample(const Walk& walk) override;
  Time poll(Time now) override;
  void stop(Time /*now*/) override { read_sampled(); }
  // Gives the batch's processes their readings since the last batch.
  void flush(Batch& batch, Statistics& statistics) override;

 private:
  struct Watched {
    std::shared_ptr<RecordedProcess> recorded;
    // The last reading of each Caml_state. A new address comes from a sampled register, which C
    // code may have overwritten.
    std::map<Address, HeapState> states{};
    bool is_sampled = false;
    MemoryReading latest{};
    std::uint64_t promoted_bytes = 0;
    std::uint64_t highest_resident = 0;
  };

  void read_sampled();
  void read_heaps(const Process& process, Watched& watched) const;
  void add_reading(Watched& watched, Time time, std::uint64_t resident);

  const Time interval_;
  const bool wakes_early_;
  Time start_ = kForever;
  Time next_reading_ = 0;
  std::map<Pid, Watched> watched_;
  std::map<std::shared_ptr<RecordedProcess>, std::vector<MemoryReading>> readings_;
};

}  // namespace ocs
