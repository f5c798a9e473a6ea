// Finds the chunks of glibc's malloc in a copy of a process's memory. With another allocator there
// are none.
#pragma once

#include "heap/native/residency.h"

namespace ocs::heap {

struct MallocChunk {
  // `range` starts at the word with the chunk's size, just before what malloc returned.
  AddressRange range;
  bool in_use;  // A free chunk in a thread's cache or a fast bin seems to be in use.

  [[nodiscard]] Address data() const { return range.start + 8; }
};

class MallocChunks {
 public:
  MallocChunks(const Memory& memory, const Residency& residency);

  [[nodiscard]] const std::vector<MallocChunk>& all() const { return chunks_; }
  [[nodiscard]] const MallocChunk* find(Address address) const {
    return find_containing(chunks_, address, &MallocChunk::range);
  }
  // Returns the chunk in use for which malloc returned `pointer`, or null.
  [[nodiscard]] const MallocChunk* allocation_at(Address pointer) const {
    const MallocChunk* chunk = find(pointer);
    return chunk != nullptr && chunk->in_use && chunk->data() == pointer ? chunk : nullptr;
  }
  // Returns the chunk that was allocated for `range`, or else `range` itself.
  [[nodiscard]] AddressRange widen(AddressRange range) const {
    const MallocChunk* chunk = find(range.start);
    return chunk != nullptr && chunk->in_use && range.end <= chunk->range.end ? chunk->range
                                                                              : range;
  }

 private:
  Address add_mapped(Address start);
  Address add_arena(Address start);
  Address add_tiling(Address start, Address end);

  const Memory& memory_;
  // Each failed attempt to tile a range is undone, so `budget_` bounds the chunks that are tried.
  std::uint64_t budget_;
  std::vector<MallocChunk> chunks_;  // The chunks are in address order.
};

}  // namespace ocs::heap
