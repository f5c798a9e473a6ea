// Contracts the reachable heap to a small graph. The nodes are the roots and the shared blocks,
// which are those with several referrers. Each node absorbs the tree of singly referenced blocks
// below it.
#pragma once

#include <bit>

#include "heap/blocks.h"

namespace ocs::heap {

// The heap graph numbers the roots first, in their order, and then the shared blocks by address.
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

  // Marks every block that the root reaches. Conservative roots (`Root::Part::guessed`) that are
  // plainly not OCaml values are first removed from it.
  void add(Root& root);
  // Marks the data of the reachable ephemerons whose keys are all alive, and returns it as a root.
  [[nodiscard]] Root add_ephemerons(std::vector<Address> ephemerons);

  [[nodiscard]] bool is_seen(Block block) const { return has(seen_, block); }
  [[nodiscard]] bool is_shared(Block block) const { return has(shared_, block); }
  [[nodiscard]] const std::vector<std::uint64_t>& shared_bits() const { return shared_; }

  // Calls `own` on each singly referenced block in the tree under `values`, and `shared` on each
  // shared block that the tree points to. `own(block, tag)` returns the tag for its children.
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
  std::uint64_t lost = 0;       // The number of pointers that could not be followed.
  std::vector<Block> unstable;  // The blocks that hold such unfollowable pointers, up to a limit.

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
  std::vector<std::uint64_t> bytes;  // The size of each node, with the blocks that it has absorbed.
  std::vector<Block> shared;         // The block of each graph node that is not a root.
};

[[nodiscard]] Graph contract(Blocks& blocks, const Marks& marks, std::span<const Root> roots);

}  // namespace ocs::heap
