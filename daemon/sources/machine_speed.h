// The source of the machine's speed, by which `diff` tells a slower program from a slower machine.
#pragma once

#include "daemon/estimator/speed_probe.h"
#include "daemon/sources/data_source.h"

namespace ocs {

// The speed probe runs inside the timer's BPF program, so this source only turns it on.
class MachineSpeedSource final : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(TraceConfig& config) override { config.constants["probes_speed"] = 1; }
  void flush(Batch& batch, Statistics&) override {
    batch.machine_speed = machine_speed_of(read_shared<ocs_speed_probe>(host(), "speed_probe"));
  }
};

}  // namespace ocs
