// The reachable heap as a small graph. A block with one referrer belongs to that referrer, so the
// nodes are just the roots and the blocks that have several, each with the tree that hangs from it.
#pragma once

#include <bit>

#include "heap/blocks.h"

namespace ocs::heap {

// The roots come first, in their order, and then the blocks, in the order of their addresses.
using Node = std::uint32_t;

struct Edges {
  std::vector<std::uint64_t> starts = {0};
  std::vector<Node> targets;

  [[nodiscard]] Node size() const { return static_cast<Node>(starts.size() - 1); }
  [[nodiscard]] std::span<const Node> of(Node node) const {
    return std::span(targets).subspan(starts[node], starts[node + 1] - starts[node]);
  }
};

class Marks {
 public:
  explicit Marks(Blocks& blocks)
      : blocks_(blocks), seen_(blocks.memory.words.size() / 64 + 1), shared_(seen_.size()) {}

  // Marks all that the root reaches. It first drops the guesses that are plainly no values.
  void add(Root& root);
  // Returns a root for the data of the marked ephemerons whose keys are all alive, and marks that.
  [[nodiscard]] Root add_ephemerons(std::vector<Address> ephemerons);

  [[nodiscard]] bool is_seen(Block block) const { return has(seen_, block); }
  [[nodiscard]] bool is_shared(Block block) const { return has(shared_, block); }
  [[nodiscard]] const std::vector<std::uint64_t>& shared_bits() const { return shared_; }

  // Visits each block of the tree under `values`, and each shared block that the tree points to.
  // `own(block, tag)` returns the tag for the block's children.
  template <typename Tag, typename Own, typename Shared>
  void walk_tree(std::span<const Word> values, Tag first, Own own, Shared shared) const {
    blocks_.walk(values, first, [&](Word value, Tag tag) -> std::optional<std::pair<Block, Tag>> {
      const auto [kind, block] = blocks_.resolve(value);
      if (kind != Blocks::Kind::kBlock || !is_seen(block)) return std::nullopt;
      if (!is_shared(block)) return std::pair(block, own(block, tag));
      shared(block);
      return std::nullopt;
    });
  }

  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::uint64_t lost = 0;       // This many pointers could not be followed,
  std::vector<Block> unstable;  // and the first of them are in these blocks.

 private:
  static bool has(const std::vector<std::uint64_t>& bits, Block block) {
    return (bits[Blocks::index(block) / 64] >> Blocks::index(block) % 64 & 1) != 0;
  }
  void mark(std::span<const Word> values);

  Blocks& blocks_;
  std::vector<std::uint64_t> seen_;
  std::vector<std::uint64_t> shared_;
};

struct Graph {
  Edges edges;
  std::vector<std::uint64_t> bytes;  // Each node has those of its tree.
  std::vector<Block> shared;         // These are the nodes after the roots.
};

[[nodiscard]] Graph contract(Blocks& blocks, const Marks& marks, std::span<const Root> roots);

}  // namespace ocs::heap
