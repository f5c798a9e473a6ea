// Names each sampled thread of OCaml 5 after its domain, unless that is the main one.
#pragma once

#include "daemon/sources/data_source.h"

namespace ocs {

class DomainNumbers final : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(TraceConfig& config) override { config.programs.insert("list_threads"); }
  void on_sample(const Walk& walk) override;
  void flush(Batch& batch, Statistics& statistics) override;

 private:
  struct Search {
    std::uint32_t attempts = 0;
    std::optional<std::uint32_t> domain;
  };

  void read_waiting_threads();

  std::map<std::pair<const RecordedProcess*, Pid>, Search> threads_;
};

}  // namespace ocs
