// Reads the OCaml blocks in a copy of a process's memory, and follows the pointers between them.
#pragma once

#include "heap/native/buffers.h"
#include "heap/roots/stack_reader.h"
#include "heap/runtime.h"

namespace ocs::heap {

// A heap block is identified by the index of its header word in `Memory::words`. The numbers after
// those stand for the buffers that blocks own, which are leaves of the same graph.
enum class Block : std::uint64_t {};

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

  [[nodiscard]] Target resolve(Word value);
  // Returns the block that would start at the pointer `value`, without the cache miss of reading
  // it.
  [[nodiscard]] std::optional<Block> locate(Word value) {
    if (!last_.range.contains(value - 8) && !enter_space(value - 8)) return std::nullopt;
    return Block{last_.first + (value - 8 - last_.range.start) / 8};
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
  [[nodiscard]] bool is_young(Block block) const {
    return find_containing(young_, index(block)) != nullptr;
  }
  [[nodiscard]] AddressRange range_of(Block block) const;
  [[nodiscard]] static std::uint64_t index(Block block) {
    return static_cast<std::uint64_t>(block);
  }

  // Walks the heap depth first from `values`. `visit(value, tag)` returns the block to enter and
  // the `Tag` to pass to its children, or nothing. Walking a list takes constant memory.
  template <typename Tag, typename Visit>
  void walk(std::span<const Word> values, Tag tag, Visit visit) {
    std::vector<std::pair<std::span<const Word>, Tag>> pending;
    while (true) {
      while (!values.empty() && !ocaml::is_pointer(values.back()))
        values = values.first(values.size() - 1);
      while (!values.empty()) {
        const Word value = values.front();
        values = values.subspan(1);
        const auto next = ocaml::is_pointer(value) ? visit(value, tag) : std::nullopt;
        const std::span<const Word> inner = next ? children(next->first) : std::span<const Word>();
        if (inner.empty()) continue;
        if (!values.empty()) pending.emplace_back(values, tag);
        values = inner;
        tag = next->second;
        break;
      }
      if (!values.empty()) continue;
      if (pending.empty()) return;
      std::tie(values, tag) = pending.back();
      pending.pop_back();
    }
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

  bool enter_space(Address address);
  [[nodiscard]] Target resolve_outside(Word value) const;
  [[nodiscard]] std::span<const Word> special_children(Block block);

  const ocaml::Release& release_ = *program.release;
  std::vector<Space> spaces_;
  Space last_{};
  std::vector<AddressRange> young_;  // The minor heaps, as ranges of indexes in `Memory::words`.
  StackReader stacks_{program, memory};
  std::unordered_map<Block, std::vector<Word>> continuations_;
  std::vector<Word> owned_;
};

}  // namespace ocs::heap
