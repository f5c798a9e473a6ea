#include "heap/attribution.h"

#include "heap/dominators.h"
#include "heap/holders.h"

namespace ocs::heap {
namespace {

using RetainerId = RetainerTree::Id;

class TreeFiller {
 public:
  TreeFiller(Blocks& blocks, const Marks& marks, RetainerTree& tree)
      : blocks_(blocks), marks_(marks), tree_(tree) {}

  // The next two functions add a node of the heap graph with the singly referenced blocks under it.
  // They return the retainer of the nodes that it dominates.
  RetainerId add_root(const Root& root) {
    const Category category = root.rank < Root::Rank::kStack ? Category::kOCaml : Category::kOther;
    const RetainerId retainer =
        under_function(tree_.add_label(kNone<RetainerId>, root.label, category), root.call);
    add_values(root.values, retainer);
    add_continuations();
    return retainer;
  }

  RetainerId add_shared(RetainerId parent, Block block, bool absorbs) {
    const RetainerId retainer = tree_.add_block(parent, block);
    if (absorbs && !defers(block, retainer)) add_values(blocks_.children(block), retainer);
    add_continuations();
    return retainer;
  }

 private:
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

  void add_values(std::span<const Word> values, RetainerId retainer) {
    const auto own = [&](Block block, RetainerId parent) {
      const RetainerId child = tree_.add_block(parent, block);
      return defers(block, child) ? std::nullopt : std::optional(child);
    };
    marks_.walk_tree(values, retainer, own, [](Block) {});
  }

  void add_continuations() {
    while (!continuations_.empty()) {
      const auto [block, retainer] = continuations_.back();
      continuations_.pop_back();
      for (const Stack::Slot& slot : blocks_.held_by(block))
        add_values({&slot.value, 1}, under_function(retainer, slot.call));
    }
  }

  Blocks& blocks_;
  const Marks& marks_;
  RetainerTree& tree_;
  std::unordered_map<Address, SourceFrame> functions_;
  std::vector<std::pair<Block, RetainerId>> continuations_;
};

}  // namespace

void attribute_blocks(Blocks& blocks, const Marks& marks, std::span<const Root> roots,
                      RetainerTree& tree) {
  Graph graph = contract(blocks, marks, roots);
  const Holders holders(graph, roots);
  graph.bytes = {};
  const auto order =
      find_dominators(std::exchange(graph.edges, {}), static_cast<Node>(roots.size()));
  TreeFiller filler(blocks, marks, tree);
  std::vector<RetainerId> retainers(roots.size() + graph.shared.size());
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
               ? &graph.shared[order[i].node - roots.size()]
               : nullptr;
  };
  for (std::size_t i = 0; i < order.size(); i++) {
    prefetch(shared_at(i + 2 * kLookAhead));
    if (const Block* ahead = shared_at(i + kLookAhead)) blocks.prefetch(*ahead);
    const auto [node, dominator] = order[i];
    retainers[node] =
        node < roots.size()
            ? filler.add_root(roots[node])
            : filler.add_shared(dominator == kNoDominator ? group_of(node) : retainers[dominator],
                                *shared_at(i), graph.absorbs[node]);
  }
}

}  // namespace ocs::heap
