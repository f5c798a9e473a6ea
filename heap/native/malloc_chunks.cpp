// A chunk starts with two words: the previous chunk's size if that is free, and its own size with
// three flags. The first word is also the end of the previous chunk's data.
#include "heap/native/malloc_chunks.h"

namespace ocs::heap {
namespace {

constexpr Word kPreviousInUse = 1;
constexpr Word kIsMapped = 2;
constexpr Word kChunkFlags = 7;
constexpr Word kChunkAlignment = 16;
constexpr Word kMinChunkBytes = 32;

// A thread's arena has heaps of at most this size, aligned to it. Each starts with a struct
// heap_info, whose word 0 points to the arena and whose word 2 is the heap's size.
constexpr Address kArenaHeapBytes = 64 << 20;
constexpr std::size_t kArenaHeapSize = 2;
// The first chunk can follow an arena's state or, in a static program, the main thread's storage.
constexpr Address kMaxPreambleBytes = 8192;

}  // namespace

// The next three functions return the address after the chunks that they have added, or 0.
Address MallocChunks::add_mapped(Address start) {
  const std::span<const Word> words = memory_.from(start);
  if (words.size() < 2 || words[0] != 0 || words[1] % OCS_PAGE_SIZE != kIsMapped) return 0;
  const Word size = words[1] - kIsMapped;
  if (size == 0 || size > words.size_bytes()) return 0;
  chunks_.push_back({{start + 8, start + size}, true});
  return start + size;
}

Address MallocChunks::add_arena(Address start) {
  if (start % kArenaHeapBytes != 0 || memory_.from(memory_(start)).empty()) return 0;
  const Word size = memory_(start + 8 * kArenaHeapSize);
  return size <= std::min(kArenaHeapBytes, memory_.from(start).size_bytes())
             ? add_tiling(start, start + size)
             : 0;
}

// Adds the chunks that fill a range exactly, up to the free top chunk. A heap that is no longer its
// arena's last ends in a fence of two short chunks.
Address MallocChunks::add_tiling(Address start, Address end) {
  const std::size_t known = chunks_.size();
  const std::span<const Word> words = memory_.from(start);
  const auto size_field = [&](Address chunk) { return words[(chunk - start) / 8 + 1]; };
  for (Address first = start; first < start + kMaxPreambleBytes && first + kMinChunkBytes < end;
       first += kChunkAlignment) {
    if ((size_field(first) & kPreviousInUse) == 0) continue;
    Address chunk = first;
    for (; end - chunk > kMinChunkBytes && budget_ != 0; budget_--) {
      const Word size = size_field(chunk) & ~kChunkFlags;
      if (size < kMinChunkBytes || size % kChunkAlignment != 0 || size > end - chunk ||
          (size_field(chunk) & kIsMapped) != 0)
        break;
      const Address next = chunk + size;
      const bool in_use = next + kChunkAlignment <= end && (size_field(next) & kPreviousInUse) != 0;
      chunks_.push_back({{chunk + 8, std::min(next + 8, end)}, in_use});
      chunk = next;
    }
    if (end - chunk <= kMinChunkBytes && chunks_.size() > known + 1) return end;
    chunks_.resize(known);
  }
  return 0;
}

MallocChunks::MallocChunks(const Memory& memory, const Residency& residency)
    : memory_(memory), budget_(memory.words.size()) {
  Address done = 0;
  for (const MappedRange& mapping : memory.mappings) {
    if (mapping.kind != MappedRange::Kind::kAnonymous || mapping.range.end <= done) continue;
    // The main arena fills the mapping that brk grows, which a core file does not name.
    if (const Address start = mapping.range.start; start >= done) {
      done = std::max(done, add_arena(start));
      if (done <= start) done = std::max(done, add_mapped(start));
      if (done <= start)
        done = std::max(done, add_tiling(start, start + memory.from(start).size_bytes()));
    }
    // The kernel joins adjacent mappings, so a chunk that has its own can start at any page.
    for (const AddressRange& run : residency.runs_in(mapping.range)) {
      for (Address page = std::max({run.start, done, mapping.range.start});
           page < std::min(run.end, mapping.range.end);
           page = std::max(page + OCS_PAGE_SIZE, done)) {
        done = std::max(done, add_arena(page));
        if (done <= page) done = std::max(done, add_mapped(page));
      }
    }
  }
}

}  // namespace ocs::heap
