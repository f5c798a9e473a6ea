// Turns a copy of a process's memory into a tree of the roots and blocks that retain its heap.
#pragma once

#include "heap/retainers.h"

namespace ocs::heap {

struct HeapSnapshot {
  std::vector<Retainer> retainers;
  std::uint64_t blocks = 0;
  std::uint64_t lost_pointers = 0;
  std::uint64_t major_bytes = 0;
  std::uint64_t minor_bytes = 0;
  std::uint64_t bigarray_bytes = 0;
};

// Computes a heap's tree of retainers. `stacks` are the roots on the threads' stacks. `read` and
// `read_constant` fetch read-only data, which is not in the copy of the process's memory.
[[nodiscard]] HeapSnapshot analyse(const Program& program, const Runtime& runtime, Blocks& blocks,
                                   std::vector<Root> stacks, WordReader read,
                                   ConstantReader read_constant);

}  // namespace ocs::heap
