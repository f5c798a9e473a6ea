// The machine's speed during a recording, as the times of the speed probe's three micro-benchmarks.
#pragma once

namespace ocs {

struct MachineSpeed {
  // The time for a chain of dependent arithmetic, which follows the clock rate.
  double latency_ns = 0;
  // The time for independent instructions, which also grows when a hardware thread shares the core.
  double throughput_ns = 0;
  // The time to load recently cached lines, which grows as other work evicts them.
  double cache_ns = 0;
  // The coefficient of variation of `throughput_ns` over the recording.
  double unsteadiness = 0;
};

}  // namespace ocs
