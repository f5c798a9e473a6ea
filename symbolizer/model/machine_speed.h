// How fast the machine was during a recording, as the times of three fixed benchmarks.
#pragma once

namespace ocs {

struct MachineSpeed {
  // A chain of dependent arithmetic follows the clock rate.
  double latency_ns = 0;
  // Independent instructions also slow down on a shared core.
  double throughput_ns = 0;
  // Loads of lines that were cached just before slow down as other work evicts them.
  double cache_ns = 0;
  // This is the throughput's coefficient of variation, over the recording.
  double unsteadiness = 0;
};

}  // namespace ocs
