// Finds which roots reach each node. In a program such as Coq nearly everything is shared, so
// dominators alone would leave it all in one lump.
#pragma once

#include "heap/graph.h"
#include "symbolizer/model/prefix_tree.h"

namespace ocs::heap {

class Holders {
 public:
  // `roots` are sorted by rank. This removes the edges that lead to what an earlier rank reaches.
  Holders(Graph& graph, std::span<const Root> roots);

  enum class SetId : std::uint32_t {};
  [[nodiscard]] SetId set_of(Node node) const { return sets_of_[node]; }
  // Names the roots of a set. The most specific is first, which is the one that reaches least.
  [[nodiscard]] std::string name(SetId set) const;

 private:
  void add_root(const Graph& graph, Node root);
  [[nodiscard]] Root::Rank rank_of(Node node) const {
    return roots_[sets_[sets_of_[node]].key].rank;
  }

  std::span<const Root> roots_;
  PrefixTree<SetId, Node> sets_;
  std::vector<SetId> sets_of_;
  std::vector<std::uint8_t> sizes_;   // This is the size of each node's set.
  std::vector<std::uint64_t> reach_;  // Each root reaches this many bytes.
};

}  // namespace ocs::heap
