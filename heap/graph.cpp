#include "heap/graph.h"

namespace ocs::heap {

Graph contract(Blocks& blocks, const Marks& marks, const SharedBlocks& shared,
               std::span<const Root> roots) {
  Graph graph;
  // A large tree can point to one node many times. Only its edges are worth a cache miss to skip
  // those.
  constexpr std::size_t kFewEdges = 8;
  std::vector<Node> last_source(roots.size() + shared.all().size(), UINT32_MAX);
  graph.edges.starts.reserve(last_source.size() + 1);
  graph.bytes.reserve(last_source.size());
  std::uint64_t bytes = 0;
  bool absorbs = false;
  const auto add_tree = [&](std::span<const Word> values) {
    const auto own = [&](Block block, NoTag tag) {
      bytes += blocks.bytes(block);
      absorbs = true;
      return tag;
    };
    marks.walk_tree(values, NoTag(), own, [&](Block block, NoTag) {
      const auto target = static_cast<Node>(roots.size() + shared.index(block));
      if (graph.edges.targets.size() - graph.edges.starts.back() < kFewEdges ||
          std::exchange(last_source[target], graph.edges.size()) != graph.edges.size())
        graph.edges.targets.push_back(target);
    });
  };
  const auto end_node = [&] {
    graph.absorbs.push_back(std::exchange(absorbs, false));
    graph.bytes.push_back(std::exchange(bytes, 0));
    graph.edges.starts.push_back(graph.edges.targets.size());
  };
  for (const Root& root : roots) {
    add_tree(root.values);
    end_node();
  }
  for (std::size_t i = 0; i < shared.all().size(); i++) {
    if (i + kLookAhead < shared.all().size())
      shared.prefetch_children(blocks, shared.all()[i + kLookAhead]);
    const Block block = shared.all()[i];
    bytes = blocks.bytes(block);
    add_tree(blocks.children(block));
    end_node();
  }
  return graph;
}

}  // namespace ocs::heap
