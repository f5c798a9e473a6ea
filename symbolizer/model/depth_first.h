// Traverses prefix trees without recursion, as one can be a million nodes deep.
#pragma once

#include <vector>

#include "symbolizer/model/prefix_tree.h"

namespace ocs {

// Also marks the tree's forks: the nodes with a child whose id does not directly follow theirs.
template <typename Id, typename Key>
[[nodiscard]] std::vector<bool> with_forks(const PrefixTree<Id, Key>& tree,
                                           std::vector<bool> marked) {
  for (const auto& [branch, parent] : tree.branches()) {
    if (parent != kNone<Id>) marked[index_of(parent)] = true;
  }
  return marked;
}

// Visits the tree depth first, with siblings in the order of `nodes`. That list must have each node
// to visit and all its ancestors.
template <typename Id, typename Key, typename Enter, typename Leave>
void depth_first(const PrefixTree<Id, Key>& tree, const std::vector<Id>& nodes, Enter enter,
                 Leave leave) {
  Table<Id, Id> first_child(tree.size(), kNone<Id>);
  Table<Id, Id> next_sibling(tree.size(), kNone<Id>);
  Id node = kNone<Id>;
  for (auto each = nodes.rbegin(); each != nodes.rend(); ++each) {
    const Id parent = tree.parent_of(*each);
    next_sibling[*each] = std::exchange(parent == kNone<Id> ? node : first_child[parent], *each);
  }
  while (node != kNone<Id>) {
    enter(node);
    Id next = first_child[node];
    for (; next == kNone<Id> && node != kNone<Id>; node = tree.parent_of(node)) {
      leave(node);
      next = next_sibling[node];
    }
    node = next;
  }
}

// Visits every node depth first, in memory that grows only with the tree's branches and depth, plus
// a bit for each node.
template <typename Id, typename Key, typename Enter, typename Leave>
void depth_first(const PrefixTree<Id, Key>& tree, Enter enter, Leave leave) {
  std::vector<std::pair<Id, Id>> branches(tree.branches().begin(), tree.branches().end());
  const auto parent_of = &std::pair<Id, Id>::second;
  std::ranges::sort(branches, {}, parent_of);
  const std::vector<bool> forks = with_forks(tree, std::vector<bool>(tree.size()));
  std::vector<std::pair<Id, Id>> pending;
  const auto add_branches = [&](Id parent) {
    pending.insert(pending.end(), std::ranges::lower_bound(branches, parent, {}, parent_of),
                   std::ranges::upper_bound(branches, parent, {}, parent_of));
  };
  std::vector<Id> path;
  const auto return_to = [&](Id ancestor) {
    for (; !path.empty() && path.back() != ancestor; path.pop_back()) leave(path.back());
  };
  add_branches(kNone<Id>);
  if (tree.size() != 0) pending.emplace_back(Id{0}, kNone<Id>);
  while (!pending.empty()) {
    auto [node, parent] = pending.back();
    pending.pop_back();
    return_to(parent);
    do {
      enter(path.emplace_back(node));
      if (forks[index_of(node)]) add_branches(node);
      node = Id{index_of(node) + 1};
    } while (index_of(node) < tree.size() && !tree.branches().contains(node));
  }
  return_to(kNone<Id>);
}

// Returns `marked` with the ancestors of every marked node marked too.
template <typename Id, typename Key>
[[nodiscard]] std::vector<bool> with_ancestors(const PrefixTree<Id, Key>& tree,
                                               std::vector<bool> marked) {
  for (auto index = static_cast<std::uint32_t>(marked.size()); index-- > 0;) {
    const Id parent = tree.parent_of(Id{index});
    if (marked[index] && parent != kNone<Id>) marked[index_of(parent)] = true;
  }
  return marked;
}

// Returns, for each node of the tree, the sum of its own value and those of all its descendants.
template <typename Id, typename Key, typename Value>
[[nodiscard]] Table<Id, Value> sum_subtrees(const PrefixTree<Id, Key>& tree,
                                            Table<Id, Value> values) {
  for (auto index = static_cast<std::uint32_t>(values.size()); index-- > 0;) {
    const Id parent = tree.parent_of(Id{index});
    if (parent != kNone<Id>) values[parent] += values[Id{index}];
  }
  return values;
}

// Returns `step(parent's value, key)` for each node of the tree. A root's parent has `start`.
template <typename Id, typename Key, typename Value, typename Step>
[[nodiscard]] Table<Id, Value> fold_paths(const PrefixTree<Id, Key>& tree, Value start, Step step) {
  Table<Id, Value> values;
  for (const Id id : tree.ids()) {
    const auto [key, parent] = tree[id];
    values.add(step(parent == kNone<Id> ? start : values[parent], key));
  }
  return values;
}

// Folds `step` over the path from the root to each node, but to save memory, stores the values of
// only the `wanted` nodes and of the forks in the tree.
template <typename Id, typename Key, typename Value, typename Step>
[[nodiscard]] SparseTable<Id, Value> fold_paths(const PrefixTree<Id, Key>& tree,
                                                std::vector<bool> wanted, Value start, Step step) {
  wanted = with_forks(tree, std::move(wanted));
  SparseTable<Id, Value> values;
  Value value = start;
  Id id{0};
  for (const Key key : tree.keys()) {
    if (tree.branches().contains(id)) value = values.value_or(tree.branches()[id], start);
    value = step(value, key);
    if (wanted[index_of(id)]) values.add(id, value);
    id = Id{index_of(id) + 1};
  }
  return values;
}

}  // namespace ocs
