// The BPF programs, maps and options that the data sources need, collected before loading.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "symbolizer/base/time.h"

namespace ocs {

struct TraceConfig {
  std::set<std::string> programs;                  // Only the BPF programs in this set are loaded.
  std::map<std::string, std::uint64_t> constants;  // Values for `const volatile` BPF variables.
  std::map<std::string, std::uint32_t> map_sizes;
  // Each CPU needs a scratch buffer for each kind of stack walk, as they can interrupt each other.
  std::uint32_t scratches_per_cpu = 1;

  Time ready_at = 0;  // Sampling starts no sooner than `ready_at`.
  bool reads_memory = false;
  // With `needs_tables_first`, the profiled command starts only once its unwind tables are built.
  bool needs_tables_first = false;
  // With `needs_tables_last`, the Tracer waits for all unwind tables before the final stack copies.
  bool needs_tables_last = false;
};

}  // namespace ocs
