// What the data sources of a trace need. Each source adds its part before anything is loaded.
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
  // A program that a timer's tick can interrupt needs a second scratch space on each CPU.
  std::uint32_t scratches_per_cpu = 1;

  Time ready_at = 0;  // Sampling starts no sooner than `ready_at`.
  bool reads_memory = false;
  // A source that cannot make up for a late unwind table has a command wait for its tables.
  bool needs_tables_first = false;
  // A source that copies stacks at the end has the tracer wait for all unwind tables first.
  bool needs_tables_last = false;
};

}  // namespace ocs
