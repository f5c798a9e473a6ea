#include "daemon/sources/shared_heap.h"

namespace ocs {

SharedHeap::SharedHeap(Host& host, std::uint32_t index, Pid pid, const ProcessRuntime& runtime,
                       Address state, std::uint32_t tracked_blocks)
    : host_(host), index_(index), pid_(pid) {
  const CollectorVariables variables = locate_collector(runtime, state);
  const auto heap = std::make_unique<ocs_heap>();
  heap->pid = pid;
  heap->unmarshalling = variables.unmarshalling;
  heap->young_pointer = variables.young_pointer;
  heap->minor_words = variables.minor_words;
  heap->major_at_return = runtime.symbols.major_return;
  heap->tracked_blocks = tracked_blocks;
  host_.write_shared("heaps", offset(0), bytes_of(*heap));
}

SharedHeap::~SharedHeap() {
  host_.write_shared("heaps", offset(offsetof(ocs_heap, pid)), bytes_of(std::uint64_t{0}));
}

void SharedHeap::add_key(std::uint64_t thread_or_state) const {
  if (!host_.update("heap_indexes", bytes_of(ocs_heap_key{pid_, thread_or_state}),
                    bytes_of(index_)))
    throw Error("too many threads are being watched");
}

void SharedHeap::remove_key(std::uint64_t thread_or_state) const {
  host_.erase("heap_indexes", bytes_of(ocs_heap_key{pid_, thread_or_state}));
}

void SharedHeap::set_watch(std::size_t slot, const ocs_watch& watch) const {
  host_.write_shared("heaps", offset(offsetof(ocs_heap, watches) + slot * sizeof watch),
                     bytes_of(watch));
}

ocs_heap_counts SharedHeap::counts() const {
  return read_shared<ocs_heap_counts>(host_, "heaps", offset(offsetof(ocs_heap, counts)));
}

}  // namespace ocs
