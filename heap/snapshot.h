// Turns a copy of a process's memory into a tree of the roots and blocks that retain its heap.
#pragma once

#include "heap/marks.h"
#include "heap/retainers.h"
#include "heap/tasks/tasks.h"

namespace ocs::heap {

struct HeapSnapshot {
  std::vector<Retainer> retainers;
  // The stack of the thread that ran last, innermost first, with each function only once.
  std::vector<SourceFrame> stack;
  std::uint64_t heap_bytes = 0;  // The size of the blocks that were reached.
  std::uint64_t lost_pointers = 0;
  std::uint64_t major_bytes = 0;
  std::uint64_t minor_bytes = 0;
  std::uint64_t bigarray_bytes = 0;
  TypeCoverage types{};
};

// A MarkedHeap knows how much the roots reach, for about a quarter of the cost of a snapshot. The
// program and the memory copy must outlive it.
class MarkedHeap {
 public:
  MarkedHeap(const Program& program, const Memory& memory, Runtime runtime);

  [[nodiscard]] std::uint64_t retained_bytes() const {
    return marks_.heap_bytes + marks_.buffer_bytes;
  }
  [[nodiscard]] HeapSnapshot analyse(TypeFiles type_files);
  [[nodiscard]] std::vector<TaskGroup> tasks() { return find_tasks(blocks_, marks_); }

 private:
  Blocks blocks_;
  ThreadRoots threads_;
  std::vector<Root> roots_;
  Marks marks_;
};

}  // namespace ocs::heap
