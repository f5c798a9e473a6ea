// How fast the machine was during a recording, as the times of three fixed benchmarks.
#pragma once

namespace ocs {

struct MachineSpeed {
  double latency_ns = 0;     // A chain of dependent arithmetic follows the clock rate.
  double throughput_ns = 0;  // Independent instructions also slow down on a shared core.
  double cache_ns =
      0;  // Loads of lines that were cached just before slow down as others evict them.
  double unsteadiness = 0;  // The coefficient of variation of the throughput, over the recording.
};

}  // namespace ocs
