// Two sources that read how much memory the sampled processes take.
#pragma once

#include <set>

#include "daemon/sources/data_source.h"

namespace ocs {

// Gives each sampled process a counter of its resident size over time.
class ResidentMemorySource final : public DataSource {
 public:
  using DataSource::DataSource;

  void on_sample(const Walk& walk) override;
  Time poll(Time now) override;

 private:
  struct Watched {
    std::shared_ptr<RecordedProcess> recorded;
    std::int64_t bytes = 0;
  };

  void add_reading(Watched& watched) const;

  std::map<Pid, Watched> watched_;
  Time next_reading_ = 0;
};

// Gives each process that was sampled in a batch the size of its major heap at the batch's end.
class HeapSizeSource final : public DataSource {
 public:
  using DataSource::DataSource;

  void on_sample(const Walk& walk) override;
  void flush(Batch& batch, Statistics& statistics) override;

 private:
  struct Watched {
    std::shared_ptr<RecordedProcess> recorded;
    // Candidate addresses of Caml_state, from a sampled register that C code may have overwritten.
    std::set<Address> states{};
    bool sampled = false;
  };

  void read_heap_size(const Process& process, Watched& watched) const;

  std::map<Pid, Watched> watched_;
};

}  // namespace ocs
