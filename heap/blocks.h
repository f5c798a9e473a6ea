// Reads the OCaml blocks in a copy of a process's memory, and follows the pointers between them.
#pragma once

#include "heap/native/buffers.h"
#include "heap/prefetch.h"
#include "heap/roots/stack_reader.h"
#include "heap/runtime.h"

namespace ocs::heap {

// A heap block is identified by the index of its header word in `Memory::words`. The numbers after
// those stand for the buffers that blocks own, which are leaves of the same graph.
enum class Block : std::uint64_t {};

// The tag of a walk that passes nothing from a block to its children.
struct NoTag {
  void advance() {}
};

class Blocks {
 public:
  enum class Kind : std::uint8_t {
    kBlock,
    kNoBlock,  // The value is an integer, or points to static data, code or C's memory.
    kLost,  // The value should point to a heap block, but the memory copy has no valid one there.
  };
  struct Target {
    Kind kind;
    Block block{};
  };

  Blocks(const Program& code, const Memory& copy, Runtime found);
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;

  [[nodiscard]] Target resolve(Word value) {
    const Space* space = ocaml::is_pointer(value) ? space_of(value - 8) : nullptr;
    if (space != nullptr) {
      const Block block{space->first + (value - 8 - space->range.start) / 8};
      if (is_whole(memory.words[index(block)], space->range.end - value))
        return {Kind::kBlock, block};
    }
    return resolve_unusual(value);
  }
  // Returns the block that would start at the pointer `value`, without the cache miss of reading
  // it.
  [[nodiscard]] std::optional<Block> locate(Word value) {
    const Space* space = space_of(value - 8);
    if (space == nullptr) return std::nullopt;
    return Block{space->first + (value - 8 - space->range.start) / 8};
  }
  // Returns whether a conservative root points to what looks like a whole block.
  [[nodiscard]] bool is_plausible(Word guess);

  [[nodiscard]] const Buffer* as_buffer(Block block) const {
    return index(block) < memory.words.size() ? nullptr
                                              : &buffers.all()[index(block) - memory.words.size()];
  }
  // A buffer has the header of an empty abstract block.
  [[nodiscard]] ocaml::Header header(Block block) const {
    return {index(block) < memory.words.size() ? memory.words[index(block)]
                                               : Word{ocaml::kAbstractTag}};
  }
  // Returns a block's size with its header, or a buffer's resident bytes.
  [[nodiscard]] std::uint64_t bytes(Block block) const {
    const Buffer* buffer = as_buffer(block);
    return buffer == nullptr ? header(block).bytes() : residency.bytes_in(buffer->range);
  }
  [[nodiscard]] std::span<const Word> fields(Block block) const {
    return memory.words.subspan(index(block) + 1, header(block).size());
  }
  // Returns the values that the block keeps alive: its fields, a continuation's stack roots, and
  // buffers. For a custom block, the result is valid only until the next call.
  [[nodiscard]] std::span<const Word> children(Block block) {
    return header(block).tag() < ocaml::kContinuationTag ? fields(block) : special_children(block);
  }
  // Returns the children of a continuation, each with the call site of the frame that holds it.
  [[nodiscard]] std::vector<Stack::Slot> held_by(Block continuation);
  // Returns the call sites on a continuation's fibers, innermost first.
  [[nodiscard]] std::vector<Address> suspended_calls(Block continuation) {
    return stacks_.continuation(ocaml::fiber_of(fields(continuation))).calls;
  }
  [[nodiscard]] bool is_young(Block block) const {
    return find_containing(young_, index(block)) != nullptr;
  }
  [[nodiscard]] AddressRange range_of(Block block) const;
  [[nodiscard]] static std::uint64_t index(Block block) {
    return static_cast<std::uint64_t>(block);
  }

  // Walks the heap from `values`, roughly depth first. `visit(value, tag)` returns the block to
  // enter and the `Tag` of its first child, or nothing. A tag's `advance()` makes it that of the
  // next child. Walking a list takes constant memory.
  //
  // A pointer that leads far from the last one waits in a short queue between `prefetch(block)` and
  // its visit, so that many cache misses overlap.
  template <typename Tag, typename Prefetch, typename Visit>
  [[gnu::flatten]] void walk(std::span<const Word> values, Tag tag, Prefetch prefetch,
                             Visit visit) {
    constexpr Word kNearBytes = 256;
    constexpr std::uint64_t kNeighbourWords = 64;
    DelayLine<std::pair<Word, Tag>> delayed;
    std::vector<std::pair<std::span<const Word>, Tag>> pending;
    const auto skip = [&] {
      values = values.subspan(1);
      tag.advance();
    };
    for (Word last = 0;;) {
      if (values.empty() && !pending.empty()) {
        std::tie(values, tag) = pending.back();
        pending.pop_back();
      }
      std::pair<Word, Tag> next;
      if (!values.empty()) {
        next = {values.front(), tag};
        skip();
        if (!ocaml::is_pointer(next.first)) continue;
        if (next.first - last + kNearBytes > 2 * kNearBytes) {
          if (const std::optional<Block> block = locate(next.first)) prefetch(*block);
          if (!delayed.exchange(next)) continue;
        }
      } else if (!delayed.pop(next)) {
        return;
      }
      const auto entered = visit(last = next.first, next.second);
      if (!entered) continue;
      // Blocks that were promoted together lie together, so the walk will likely move on either
      // way.
      prefetch_at(index(entered->first) + kNeighbourWords);
      prefetch_at(index(entered->first) - kNeighbourWords);
      const std::span<const Word> inner = children(entered->first);
      if (header(entered->first).tag() == ocaml::kCustomTag) {
        for (const Word buffer : inner) visit(buffer, entered->second);
      } else if (!inner.empty()) {
        while (!values.empty() && !ocaml::is_pointer(values.front())) skip();
        if (!values.empty()) pending.emplace_back(values, tag);
        std::tie(values, tag) = std::pair(inner, entered->second);
      }
    }
  }

  void prefetch(Block block) const {
    prefetch_at(index(block));
    prefetch_at(index(block) + 4);
  }

  const Program& program;
  const Memory& memory;
  const Runtime runtime;
  const Residency residency{memory};
  const MallocChunks malloc_chunks{memory, residency};
  Buffers buffers{program, memory, malloc_chunks};

 private:
  struct Space {
    AddressRange range;
    std::size_t first;
  };

  void prefetch_at(std::uint64_t word) const {
    if (word < memory.words.size()) heap::prefetch(&memory.words[word]);
  }
  [[nodiscard]] const Space* space_of(Address address) {
    Space& recent = recent_spaces_[(address >> 20) % recent_spaces_.size()];
    if (recent.range.contains(address)) return &recent;
    const Space* space = find_containing(spaces_, address, &Space::range);
    return space == nullptr ? nullptr : &(recent = *space);
  }
  // Returns whether `bits` is the header of a heap block whose fields fit in `room` bytes.
  [[nodiscard]] bool is_whole(Word bits, std::uint64_t room) const {
    const ocaml::Header found{bits};
    return found.size() - 1 < room / 8 && found.tag() != ocaml::kInfixTag &&
           !release_.is_free(found) && !release_.is_static(found);
  }
  [[nodiscard, gnu::noinline]] Target resolve_unusual(Word value);
  [[nodiscard]] Target resolve_outside(Word value) const;
  [[nodiscard, gnu::noinline]] std::span<const Word> special_children(Block block);

  const ocaml::Release& release_ = *program.release;
  std::vector<Space> spaces_;
  std::array<Space, 4096> recent_spaces_{};  // The space that was last found in each MiB.
  std::vector<AddressRange> young_;  // The minor heaps, as ranges of indexes in `Memory::words`.
  StackReader stacks_{program, memory};
  std::unordered_map<Block, std::vector<Word>> continuations_;
  std::vector<Word> owned_;
};

}  // namespace ocs::heap
