#include "heap/attribution.h"

#include "heap/dominators.h"
#include "heap/holders.h"

namespace ocs::heap {
namespace {

using RetainerId = RetainerTree::Id;

// Returns for each node whether more than one other node points to it.
std::vector<bool> find_joins(const Edges& edges) {
  std::vector<bool> is_join(edges.size());
  std::vector<Node> referrers(edges.size(), kNoDominator);
  for (Node source = 0; source < edges.size(); source++) {
    for (const Node& target : edges.of(source)) {
      prefetch(&referrers[edges.ahead_of(target)]);
      if (target == source) continue;
      const Node earlier = std::exchange(referrers[target], source);
      if (earlier != kNoDominator && earlier != source) is_join[target] = true;
    }
  }
  return is_join;
}

class TreeFiller {
 public:
  TreeFiller(Blocks& blocks, const Marks& marks, const SharedBlocks& shared, Typer& typer,
             RetainerTree& tree, std::span<const Dominated> order, std::vector<bool> is_join,
             std::vector<bool> absorbs)
      : blocks_(blocks),
        marks_(marks),
        shared_(shared),
        typer_(typer),
        tree_(tree),
        is_join_(std::move(is_join)),
        has_children_(std::move(absorbs)),
        dominators_(is_join_.size()),
        retainers_(is_join_.size(), kNone<RetainerId>) {
    for (const auto [node, dominator] : order) {
      dominators_[node] = dominator;
      if (dominator != kNoDominator) has_children_[dominator] = true;
    }
  }

  void prefetch_node(Node node) const {
    prefetch(&retainers_[node]);
    typer_.prefetch_shared(shared_index(node));
  }
  [[nodiscard]] RetainerId retainer_of(Node node) const { return retainers_[node]; }

  // The next two functions add a node of the heap graph with the singly referenced blocks under it.
  void add_root(Node node, const Root& root) {
    current_ = node;
    const Category category = root.rank < Root::Rank::kStack ? Category::kOCaml : Category::kOther;
    const RetainerId retainer =
        under_function(tree_.add_label(kNone<RetainerId>, root.label, category), root.call);
    for (const Word& value : root.values)
      add_values({&value, 1}, {retainer, {typer_.of_root(root, value)}});
    add_continuations();
    retainers_[node] = retainer;
  }

  void add_shared(Node node, Block block, RetainerId dominator) {
    current_ = node;
    const RetainerId parent = retainers_[node] == kNone<RetainerId> ? dominator : retainers_[node];
    const Typer::Typing typing = typer_.type_block(block, typer_.of_shared(shared_index(node)));
    const Parent inner{tree_.add_block(parent, block, typing), typing.children};
    // The inner blocks of a container that was recognised just now have yet to be told.
    const bool is_guess =
        typing.layout != nullptr && !typer_.layouts().types[typing.layout->type].is_known();
    const bool has_work = has_children_[node] || is_guess;
    if (has_work && !defers(block, inner.retainer)) add_values(blocks_.children(block), inner);
    add_continuations();
    retainers_[node] = inner.retainer;
  }

 private:
  // The retainer of a block's children, and the field of the next one.
  struct Parent {
    RetainerId retainer;
    Cursor cursor;

    void advance() { cursor.advance(); }
  };

  [[nodiscard]] std::size_t root_count() const { return retainers_.size() - shared_.all().size(); }
  [[nodiscard]] std::size_t shared_index(Node node) const { return node - root_count(); }

  RetainerId under_function(RetainerId parent, Address call) {
    const auto [function, added] = functions_.try_emplace(call);
    if (added) function->second = blocks_.program.function_at(call);
    return function->second.function.empty()
               ? parent
               : tree_.add_label(parent, function->second, Category::kOCaml);
  }

  // A continuation's children are added afterwards, each under the function whose frame holds it.
  bool defers(Block block, RetainerId retainer) {
    if (!blocks_.program.release->is_continuation(blocks_.header(block))) return false;
    continuations_.emplace_back(block, retainer);
    return true;
  }

  void add_values(std::span<const Word> values, Parent first) {
    const auto own = [&](Block block, Parent parent) {
      const Typer::Typing typing = typer_.type_block(block, parent.cursor.field);
      const Parent inner{tree_.add_block(parent.retainer, block, typing), typing.children};
      return defers(block, inner.retainer) ? std::nullopt : std::optional(inner);
    };
    marks_.walk_tree(values, first, own,
                     [&](Block block, Parent parent) { note_referrer(block, parent); });
  }

  // A shared block is labelled by a field on the path to it, where there is one. If only one tree
  // points to it, as to the last cell of a queue, it goes under the frame that has all those
  // pointers.
  void note_referrer(Block block, Parent parent) {
    const std::size_t node = root_count() + shared_.index(block);
    const bool is_on_path = dominators_[node] == current_;
    typer_.offer(block, parent.cursor.field, is_on_path);
    if (is_on_path && !is_join_[node])
      retainers_[node] = tree_.common_ancestor(retainers_[node], parent.retainer);
  }

  void add_continuations() {
    while (!continuations_.empty()) {
      const auto [block, retainer] = continuations_.back();
      continuations_.pop_back();
      for (const auto& [call, value] : blocks_.held_by(block))
        add_values({&value, 1}, {under_function(retainer, call), {typer_.of_frame(call, value)}});
    }
  }

  Blocks& blocks_;
  const Marks& marks_;
  const SharedBlocks& shared_;
  Typer& typer_;
  RetainerTree& tree_;
  const std::vector<bool> is_join_;
  std::vector<bool> has_children_;  // Whether each node has absorbed a block, or dominates a node.
  std::vector<Node> dominators_;
  // The retainer of each node that has been added. For any other, it is its parent if that is
  // known.
  std::vector<RetainerId> retainers_;
  Node current_ = 0;
  std::unordered_map<Address, SourceFrame> functions_;
  std::vector<std::pair<Block, RetainerId>> continuations_;
};

}  // namespace

void attribute_blocks(Blocks& blocks, const Marks& marks, const SharedBlocks& shared,
                      std::span<const Root> roots, Typer& typer, RetainerTree& tree) {
  Graph graph = contract(blocks, marks, shared, roots);
  const Holders holders(graph, roots);
  graph.bytes = {};
  std::vector<bool> is_join = find_joins(graph.edges);
  const auto order =
      find_dominators(std::exchange(graph.edges, {}), static_cast<Node>(roots.size()));
  TreeFiller filler(blocks, marks, shared, typer, tree, order, std::move(is_join),
                    std::move(graph.absorbs));
  std::unordered_map<Holders::SetId, RetainerId> groups;
  const auto group_of = [&](Node node) {
    const auto [group, added] = groups.try_emplace(holders.set_of(node));
    if (added)
      group->second =
          tree.add_label(kNone<RetainerId>, holders.label(group->first), Category::kOther);
    return group->second;
  };
  const auto shared_at = [&](std::size_t i) {
    return i < order.size() && order[i].node >= roots.size()
               ? &shared.all()[order[i].node - roots.size()]
               : nullptr;
  };
  for (std::size_t i = 0; i < order.size(); i++) {
    prefetch(shared_at(i + 2 * kLookAhead));
    if (const Block* ahead = shared_at(i + kLookAhead)) {
      blocks.prefetch(*ahead);
      filler.prefetch_node(order[i + kLookAhead].node);
    }
    const auto [node, dominator] = order[i];
    if (node < roots.size()) {
      filler.add_root(node, roots[node]);
    } else {
      filler.add_shared(node, *shared_at(i),
                        dominator == kNoDominator ? group_of(node) : filler.retainer_of(dominator));
    }
  }
}

}  // namespace ocs::heap
