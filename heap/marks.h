// Marks the blocks that the roots reach, and notes which of them have several referrers.
#pragma once

#include "heap/blocks.h"
#include "heap/roots/roots.h"

namespace ocs::heap {

// A BlockSet has one bit for each block.
class BlockSet {
 public:
  explicit BlockSet(std::size_t blocks) : bits_(blocks / 64 + 1) {}

  [[nodiscard]] bool contains(Block block) const {
    const std::uint64_t index = Blocks::index(block);
    return index / 64 < bits_.size() && (bits_[index / 64] >> index % 64 & 1) != 0;
  }
  void prefetch(Block block) const { heap::prefetch(&bits_[Blocks::index(block) / 64]); }
  // Buffers are numbered as they are found, so the set may have to grow.
  void insert(Block block) {
    const std::uint64_t index = Blocks::index(block);
    if (index / 64 >= bits_.size()) bits_.resize(index / 64 + 1);
    bits_[index / 64] |= std::uint64_t{1} << index % 64;
  }
  [[nodiscard]] const std::vector<std::uint64_t>& bits() const { return bits_; }

 private:
  std::vector<std::uint64_t> bits_;
};

class Marks {
 public:
  // An Observer is told of each root, once all that it reaches is marked.
  using Observer = std::function<void(const Root&, const Marks&)>;

  // Marks all that `roots` reach. Afterwards `roots` is sorted by rank, includes the data of live
  // ephemerons, and has its plausible guesses among its values.
  Marks(
      Blocks& blocks, std::vector<Root>& roots, const Observer& observe = [](auto&, auto&) {});

  [[nodiscard]] bool is_seen(Block block) const { return seen_.contains(block); }
  [[nodiscard]] const BlockSet& shared() const { return shared_; }

  // Visits each block of the heap that the roots reach.
  void for_each_block(const std::function<void(Block)>& visit) const;

  // Calls `own` on each singly referenced block in the tree under `values`, and `shared` on each
  // shared block that the tree points to, both with its tag. `own` returns the tag for the block's
  // first child, or nothing to leave the children out.
  template <typename Tag, typename Own, typename Shared>
  void walk_tree(std::span<const Word> values, Tag first, Own own, Shared shared) const {
    const auto prefetch = [&](Block block) {
      if (!shared_.contains(block)) blocks_.prefetch(block);
    };
    blocks_.walk(values, first, prefetch,
                 [&](Word value, Tag tag) -> std::optional<std::pair<Block, Tag>> {
                   const auto [kind, block] = resolve(value, shared_);
                   if (kind != Blocks::Kind::kBlock) return std::nullopt;
                   if (shared_.contains(block)) {
                     shared(block, tag);
                     return std::nullopt;
                   }
                   if (!is_seen(block)) return std::nullopt;
                   const std::optional<Tag> inner = own(block, tag);
                   return inner ? std::optional(std::pair(block, *inner)) : std::nullopt;
                 });
  }

  std::uint64_t heap_bytes = 0;
  std::uint64_t buffer_bytes = 0;
  std::uint64_t lost = 0;  // The number of pointers that could not be followed.

 private:
  // A block in `known` needs no check, which saves a cache miss for each edge to a shared one.
  [[nodiscard]] Blocks::Target resolve(Word value, const BlockSet& known) const {
    const std::optional<Block> block = blocks_.locate(value);
    return block && known.contains(*block) ? Blocks::Target{Blocks::Kind::kBlock, *block}
                                           : blocks_.resolve(value);
  }
  [[nodiscard]] std::optional<Block> unmarked(Word value) const;
  [[gnu::noinline]] void wake_ephemerons(Block marked);
  void mark(std::span<const Word> values);
  void add(Root& root);
  void add_ephemeron_data(Root& root);

  Blocks& blocks_;
  BlockSet seen_;
  BlockSet shared_;
  // An ephemeron's data is marked once the ephemeron and all its keys are. `checked` counts those
  // of its keys that are known to be alive.
  struct Ephemeron {
    Block block;
    std::size_t checked = 0;
  };
  std::vector<Ephemeron> to_check_;
  std::unordered_multimap<Block, Ephemeron> waiting_for_;
};

}  // namespace ocs::heap
