// Finds which roots reach each node of the heap graph. In a program such as Coq nearly every block
// is reached from several roots, so dominators alone would attribute almost nothing.
#pragma once

#include "heap/graph.h"
#include "symbolizer/model/prefix_tree.h"

namespace ocs::heap {

class Holders {
 public:
  // `roots` must be sorted by rank. Removes from `graph` each edge to a node that is charged
  // to a root of an earlier rank, or to an outer frame of the same stack.
  Holders(Graph& graph, std::span<const Root> roots);

  enum class SetId : std::uint32_t {};
  [[nodiscard]] SetId set_of(Node node) const { return sets_of_[node]; }
  // Returns a label such as "[shared: A.x, B.y]" for a set of roots, with the file and line of the
  // first. The roots that reach the fewest bytes are named first, as they are the most specific.
  [[nodiscard]] SourceFrame label(SetId set) const;

 private:
  void add_root(const Graph& graph, Node root);
  [[nodiscard]] Root::Rank rank_of(Node node) const {
    return roots_[sets_[sets_of_[node]].key].rank;
  }

  [[nodiscard]] bool keeps_edge(Node source, Node target) const;

  std::span<const Root> roots_;
  Node stack_start_ = 0;  // The first root of the stack whose roots are being added.
  PrefixTree<SetId, Node> sets_;
  std::vector<SetId> sets_of_;
  std::vector<std::uint8_t> sizes_;  // The number of roots recorded as reaching each node.
  // The bytes of the nodes for which each root was recorded, which orders the roots by importance.
  std::vector<std::uint64_t> reach_;
};

}  // namespace ocs::heap
