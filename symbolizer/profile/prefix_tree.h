#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "symbolizer/base/table.h"

namespace ocs {

// Interns sequences of keys, so that stacks share their common roots. A node's parent has a lower
// id. Beside the nodes it needs 5 to 11 bytes each, where a std::unordered_map would need about 50.
template <typename Id, typename Key>
class PrefixTree {
 public:
  struct Node {
    Key key;
    Id parent;
  };

  Id intern(Id parent, Key key) {
    if (nodes_.size() >= slots_.size() / 4 * 3) grow();
    Id& slot = find(parent, key);
    if (slot == kNone<Id>) slot = nodes_.add({key, parent});
    return slot;
  }

  // Root first. Consecutive stacks mostly share their roots, and that part costs no look-up.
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

  // Root first.
  [[nodiscard]] std::vector<Key> path(Id id) const {
    std::vector<Key> keys;
    for (; id != kNone<Id>; id = nodes_[id].parent) keys.push_back(nodes_[id].key);
    std::ranges::reverse(keys);
    return keys;
  }

  [[nodiscard]] const Table<Id, Node>& nodes() const { return nodes_; }

 private:
  Id& find(Id parent, Key key) {
    constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
    const std::uint64_t hash =
        (static_cast<std::uint64_t>(key) * kOdd + index_of(parent)) * kOdd >> 32;
    for (std::uint64_t probe = hash;; probe++) {
      Id& slot = slots_[probe & (slots_.size() - 1)];
      if (slot == kNone<Id> || (nodes_[slot].key == key && nodes_[slot].parent == parent))
        return slot;
    }
  }

  void grow() {
    slots_.assign(std::max<std::size_t>(slots_.size() * 2, 1024), kNone<Id>);
    std::uint32_t index = 0;
    for (const Node& node : nodes_) find(node.parent, node.key) = Id{index++};
  }

  Table<Id, Node> nodes_;
  std::vector<Id> slots_;
  std::vector<Key> last_keys_;
  std::vector<Id> last_ids_;
};

}  // namespace ocs
