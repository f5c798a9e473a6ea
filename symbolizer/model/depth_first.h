// Traverses prefix trees without recursion, as one can be a million nodes deep.
#pragma once

#include <vector>

#include "symbolizer/model/prefix_tree.h"

namespace ocs {

// Siblings come in the order of `nodes`, which lists each node to visit and all its ancestors.
template <typename Id, typename Key, typename Enter, typename Leave>
void depth_first(const PrefixTree<Id, Key>& tree, const std::vector<Id>& nodes, Enter enter,
                 Leave leave) {
  Table<Id, Id> first_child(tree.nodes().size(), kNone<Id>);
  Table<Id, Id> next_sibling(tree.nodes().size(), kNone<Id>);
  Id node = kNone<Id>;
  for (auto each = nodes.rbegin(); each != nodes.rend(); ++each) {
    const Id parent = tree.nodes()[*each].parent;
    next_sibling[*each] = std::exchange(parent == kNone<Id> ? node : first_child[parent], *each);
  }
  while (node != kNone<Id>) {
    enter(node);
    Id next = first_child[node];
    for (; next == kNone<Id> && node != kNone<Id>; node = tree.nodes()[node].parent) {
      leave(node);
      next = next_sibling[node];
    }
    node = next;
  }
}

// For each node, its own value and those of all its descendants.
template <typename Id, typename Key, typename Value>
[[nodiscard]] Table<Id, Value> sum_subtrees(const PrefixTree<Id, Key>& tree,
                                            Table<Id, Value> values) {
  for (auto index = static_cast<std::uint32_t>(values.size()); index-- > 0;) {
    const Id parent = tree.nodes()[Id{index}].parent;
    if (parent != kNone<Id>) values[parent] += values[Id{index}];
  }
  return values;
}

// For each node, `step(its parent's value, its key)`. The parent of a root has `start`.
template <typename Id, typename Key, typename Value, typename Step>
[[nodiscard]] Table<Id, Value> fold_paths(const PrefixTree<Id, Key>& tree, Value start, Step step) {
  Table<Id, Value> values;
  for (const auto& [key, parent] : tree.nodes())
    values.add(step(parent == kNone<Id> ? start : values[parent], key));
  return values;
}

}  // namespace ocs
