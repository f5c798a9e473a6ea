// What every recording, and the history, knows of a process's memory.
#pragma once

#include <cstdint>

namespace ocs {

// The names of the counters of a process's resident size, major heap and allocation.
constexpr const char* kResidentCounter = "Resident memory";
constexpr const char* kHeapCounter = "Heap size";
constexpr const char* kAllocationCounter = "Allocation";

// The collector's settings, and its counts since the process started, as they were last read.
struct CollectorState {
  std::uint64_t minor_heap_words = 0;
  std::uint64_t space_overhead = 0;
  std::uint64_t minor_collections = 0;
  std::uint64_t major_collections = 0;
  std::uint64_t promoted_bytes = 0;
  std::uint64_t heap_bytes = 0;
};

}  // namespace ocs
