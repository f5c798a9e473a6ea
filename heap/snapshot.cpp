#include "heap/snapshot.h"

#include "heap/dominators.h"
#include "heap/holders.h"

namespace ocs::heap {
namespace {

using RetainerId = RetainerTree::Id;

void add_retainers(const Program& program, Blocks& blocks, const Marks& marks,
                   std::span<const Root> roots, RetainerTree& tree) {
  Graph graph = contract(blocks, marks, roots);
  const Holders holders(graph, roots);
  graph.bytes = {};
  const auto order =
      find_dominators(std::exchange(graph.edges, {}), static_cast<Node>(roots.size()));
  const auto add_tree = [&](std::span<const Word> values, RetainerId retainer) {
    marks.walk_tree(
        values, retainer,
        [&](Block block, RetainerId parent) { return tree.add_block(parent, block); },
        [](Block) {});
  };
  std::vector<RetainerId> retainers(roots.size() + graph.shared.size());
  std::unordered_map<Holders::SetId, RetainerId> groups;
  std::unordered_map<Address, std::string> functions = {{0, ""}};
  for (const auto [node, dominator] : order) {
    if (node < roots.size()) {
      const Root& root = roots[node];
      retainers[node] =
          tree.add_label(kNone<RetainerId>, root.name,
                         root.rank < Root::Rank::kStack ? Category::kOCaml : Category::kOther);
      for (const Root::Part& part : root.parts) {
        const auto [function, added] = functions.try_emplace(part.call);
        if (added) function->second = program.function_at(part.call);
        add_tree(part.values,
                 function->second.empty()
                     ? retainers[node]
                     : tree.add_label(retainers[node], function->second, Category::kOCaml));
      }
      continue;
    }
    if (dominator == kNoDominator && !groups.contains(holders.set_of(node))) {
      groups[holders.set_of(node)] =
          tree.add_label(kNone<RetainerId>, holders.name(holders.set_of(node)), Category::kOther);
    }
    const Block block = graph.shared[node - roots.size()];
    retainers[node] = tree.add_block(
        dominator == kNoDominator ? groups[holders.set_of(node)] : retainers[dominator], block);
    if (blocks.header(block).tag() < ocaml::kAbstractTag)
      add_tree(blocks.children(block), retainers[node]);
  }
}

}  // namespace

HeapSnapshot analyse(const Program& program, const Runtime& runtime, Blocks& blocks,
                     std::vector<Root> stacks, WordReader read, ConstantReader read_constant) {
  std::vector<Root> roots = find_globals(program, runtime, blocks.memory);
  std::ranges::stable_sort(roots, {}, &Root::rank);
  std::ranges::move(stacks, std::back_inserter(roots));
  Marks marks(blocks);
  for (Root& root : roots) marks.add(root);
  roots.push_back(marks.add_ephemerons(runtime.ephemerons));

  RetainerTree tree(program, blocks, std::move(read), std::move(read_constant));
  add_retainers(program, blocks, marks, roots, tree);
  HeapSnapshot snapshot{tree.finish(),       marks.count, marks.lost,
                        runtime.major_bytes, 0,           tree.bigarray_bytes()};
  for (const AddressRange& range : runtime.minor_heaps) snapshot.minor_bytes += range.size();
  return snapshot;
}

}  // namespace ocs::heap
