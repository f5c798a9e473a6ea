// A node dominates another if every path from a root to that one passes through it. So it alone
// keeps the other alive.
#pragma once

#include "heap/graph.h"

namespace ocs::heap {

constexpr Node kNoDominator = UINT32_MAX;

struct Dominated {
  Node node;
  Node dominator;  // It is the nearest one.
};

// The first `roots` nodes are the roots. Returns each reachable node, after its dominator.
[[nodiscard]] std::vector<Dominated> find_dominators(const Edges& edges, Node roots);

}  // namespace ocs::heap
