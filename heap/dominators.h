// Computes the heap graph's dominator tree. A node dominates another if every path from a root to
// the other passes through it, so it alone keeps the other alive.
#pragma once

#include "heap/graph.h"

namespace ocs::heap {

constexpr Node kNoDominator = UINT32_MAX;

struct Dominated {
  Node node;
  Node dominator;  // The immediate dominator, or kNoDominator if no single node dominates.
};

// Returns each reachable node with its immediate dominator, which is listed before it. The first
// `roots` nodes of the graph are the roots.
[[nodiscard]] std::vector<Dominated> find_dominators(Edges edges, Node roots);

}  // namespace ocs::heap
