// Contracts the reachable heap to a small graph. The nodes are the roots and the shared blocks,
// which are those with several referrers. Each node absorbs the tree of singly referenced blocks
// below it.
#pragma once

#include "heap/shared_blocks.h"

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
  // Returns the target of an edge that is a little after `edge`, one of `targets`, to prefetch for.
  [[nodiscard]] Node ahead_of(const Node& edge) const {
    return targets[std::min(static_cast<std::size_t>(&edge - targets.data()) + 2 * kLookAhead,
                            targets.size() - 1)];
  }
};

struct Graph {
  Edges edges;
  std::vector<std::uint64_t> bytes;  // The size of each node, with the blocks that it has absorbed.
  std::vector<bool> absorbs;         // Whether each node has absorbed any block.
};

[[nodiscard]] Graph contract(Blocks& blocks, const Marks& marks, const SharedBlocks& shared,
                             std::span<const Root> roots);

}  // namespace ocs::heap
