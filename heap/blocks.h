// Reads the OCaml blocks in a copy of a process's memory, and follows the pointers between them.
#pragma once

#include <deque>

#include "heap/roots.h"

namespace ocs::heap {

// A heap block is identified by the index of its header word in `Memory::words`.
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

  // Without `has_young`, pointers into the minor heaps count as lost. The minor heaps of a running
  // program change too fast for a copy of them to be of any use.
  Blocks(const Program& program, const Runtime& runtime, const Memory& copy, bool has_young);

  [[nodiscard]] Target resolve(Word value);
  [[nodiscard]] ocaml::Header header(Block block) const { return {memory.words[index(block)]}; }
  [[nodiscard]] std::span<const Word> fields(Block block) const {
    return memory.words.subspan(index(block) + 1, header(block).size());
  }
  // Returns the values that the block keeps alive: its fields, or a continuation's stack roots.
  [[nodiscard]] std::span<const Word> children(Block block);
  [[nodiscard]] Address address_of(Block block) const;
  [[nodiscard]] static std::uint64_t index(Block block) {
    return static_cast<std::uint64_t>(block);
  }

  // Walks the heap depth first from `values`. `visit(value, tag)` returns the block to enter and
  // the `Tag` to pass to its children, or nothing. Walking a list takes constant memory.
  template <typename Tag, typename Visit>
  void walk(std::span<const Word> values, Tag tag, Visit visit) {
    std::deque<std::pair<std::span<const Word>, Tag>> pending;
    while (true) {
      while (!values.empty() && !ocaml::is_pointer(values.back()))
        values = values.first(values.size() - 1);
      while (!values.empty()) {
        const Word value = values.front();
        values = values.subspan(1);
        const auto next = ocaml::is_pointer(value) ? visit(value, tag) : std::nullopt;
        if (!next || header(next->first).tag() >= ocaml::kAbstractTag) continue;
        if (!values.empty()) pending.emplace_back(values, tag);
        values = children(next->first);
        tag = next->second;
        break;
      }
      if (!values.empty()) continue;
      if (pending.empty()) return;
      std::tie(values, tag) = pending.back();
      pending.pop_back();
    }
  }

  const Memory& memory;

 private:
  struct Space {
    AddressRange range;
    std::size_t first;
  };

  const ocaml::Release& release_;
  std::vector<Space> spaces_;
  std::vector<AddressRange> unusable_;
  Space last_{};
  StackReader stacks_;
  std::unordered_map<Block, std::vector<Word>> continuations_;
};

}  // namespace ocs::heap
