// Reads the blocks of a copied heap, and walks from one to the next.
#pragma once

#include <deque>

#include "heap/roots.h"

namespace ocs::heap {

// A block is known by the index of its header in the copy.
enum class Block : std::uint64_t {};

class Blocks {
 public:
  enum class Kind : std::uint8_t {
    kBlock,
    kNoBlock,  // It is an integer, or points to static data, code or C's memory.
    kLost,     // It should be a block, but the copy does not have it.
  };
  struct Target {
    Kind kind;
    Block block{};
  };

  // The minor heaps of a running program change too fast for a copy of them to be of any use.
  Blocks(const Program& program, const Runtime& runtime, const Memory& copy, bool has_young);

  [[nodiscard]] Target resolve(Word value);
  [[nodiscard]] ocaml::Header header(Block block) const { return {memory.words[index(block)]}; }
  [[nodiscard]] std::span<const Word> fields(Block block) const {
    return memory.words.subspan(index(block) + 1, header(block).size());
  }
  // Returns the values that the block keeps alive.
  [[nodiscard]] std::span<const Word> children(Block block);
  [[nodiscard]] Address address_of(Block block) const;
  [[nodiscard]] static std::uint64_t index(Block block) {
    return static_cast<std::uint64_t>(block);
  }

  // Walks depth first from `values`. `visit(value, tag)` returns the block to go into and the tag
  // for its children, or nothing. A list takes no memory, however long it is.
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

  const bool has_domains_;
  std::vector<Space> spaces_;
  std::vector<AddressRange> unusable_;
  Space last_{};
  StackReader stacks_;
  std::unordered_map<Block, std::vector<Word>> continuations_;
};

}  // namespace ocs::heap
