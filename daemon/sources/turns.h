// The source of the long turns of event loops. docs/servers.md has the method.
#pragma once

#include "daemon/sources/data_source.h"

namespace ocs {

class TurnSource final : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(TraceConfig& config) override;
  void start(Time now) override;
  Time poll(Time now) override;
  void stop(Time now) override;
  void flush(Batch& batch, Statistics& /*statistics*/) override {
    batch.times_turns = is_attached_;
  }

 private:
  bool is_started_ = false;
  bool is_attached_ = false;
};

}  // namespace ocs
