// Interns sequences of keys in a trie, so that stacks share their common prefixes. A parent node
// always has a lower id than its children.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "symbolizer/base/sparse_table.h"

namespace ocs {

// A new stack adds a chain of nodes, each with the id after its parent's. So only the first node of
// a chain, called a branch, needs a stored parent and a slot in the hash table.
template <typename Id, typename Key>
class PrefixTree {
 public:
  struct Node {
    Key key;
    Id parent;

    bool operator==(const Node&) const = default;
  };

  Id intern(Id parent, Key key) {
    const Node node{key, parent};
    const Id next = after(parent);
    if (index_of(next) == size()) return add(key);
    if ((*this)[next] == node) return next;
    if (branch_count_ >= slots_.size() / 2) grow();
    Id& slot = find(node);
    if (slot == kNone<Id>) {
      slot = add(key);
      branches_.add(slot, parent);
      branch_count_++;
    }
    return slot;
  }

  // Interns a whole path, given root first. Consecutive stacks mostly share a prefix, so the last
  // path is cached, and that prefix costs no look-ups.
  Id intern(std::span<const Key> keys) {
    const auto shared = std::ranges::mismatch(keys, last_keys_).in1 - keys.begin();
    last_keys_.resize(static_cast<std::size_t>(shared));
    last_ids_.resize(last_keys_.size());
    Id id = last_ids_.empty() ? kNone<Id> : last_ids_.back();
    for (const Key key : keys.subspan(last_keys_.size())) {
      id = intern(id, key);
      last_keys_.push_back(key);
      last_ids_.push_back(id);
    }
    return id;
  }

  // Returns the keys on the path from the root to `id`, root first.
  [[nodiscard]] std::vector<Key> path(Id id) const {
    std::vector<Key> keys;
    for (; id != kNone<Id>; id = parent_of(id)) keys.push_back(keys_[index_of(id)]);
    std::ranges::reverse(keys);
    return keys;
  }

  [[nodiscard]] Node operator[](Id id) const { return {keys_[index_of(id)], parent_of(id)}; }
  [[nodiscard]] Id parent_of(Id id) const { return branches_.value_or(id, Id{index_of(id) - 1}); }
  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  [[nodiscard]] IdRange<Id> ids() const { return {static_cast<std::uint32_t>(size())}; }
  [[nodiscard]] const std::deque<Key>& keys() const { return keys_; }
  // Returns the parent of each node whose id is not the one after its parent's.
  [[nodiscard]] const SparseTable<Id, Id>& branches() const { return branches_; }

 private:
  // The id after kNone wraps around to 0, the first node.
  static Id after(Id id) { return Id{index_of(id) + 1}; }

  Id add(Key key) {
    keys_.push_back(key);
    return static_cast<Id>(size() - 1);
  }

  Id& find(const Node& node) {
    constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
    const std::uint64_t hash =
        (static_cast<std::uint64_t>(node.key) * kOdd + index_of(node.parent)) * kOdd >> 32;
    for (std::uint64_t probe = hash;; probe++) {
      Id& slot = slots_[probe & (slots_.size() - 1)];
      if (slot == kNone<Id> || (*this)[slot] == node) return slot;
    }
  }

  void grow() {
    const std::size_t size = std::max<std::size_t>(slots_.size() * 2, 4096);
    for (const Id id : std::exchange(slots_, std::vector<Id>(size, kNone<Id>))) {
      if (id != kNone<Id>) find((*this)[id]) = id;
    }
  }

  std::deque<Key> keys_;  // A deque is used, as a vector would hold the keys twice while it grows.
  SparseTable<Id, Id> branches_;
  std::vector<Id> slots_;
  std::size_t branch_count_ = 0;
  std::vector<Key> last_keys_;
  std::vector<Id> last_ids_;
};

}  // namespace ocs
