#include "heap/graph.h"

#include <bit>

namespace ocs::heap {

Graph contract(Blocks& blocks, const Marks& marks, std::span<const Root> roots) {
  Graph graph;
  const std::vector<std::uint64_t>& bits = marks.shared().bits();
  std::vector<Node> ranks;
  ranks.reserve(bits.size());
  for (const std::uint64_t word : bits) {
    for (std::uint64_t rest = word; rest != 0; rest &= rest - 1)
      graph.shared.push_back(
          Block{64 * ranks.size() + static_cast<unsigned>(std::countr_zero(rest))});
    ranks.push_back(static_cast<Node>(roots.size() + graph.shared.size()));
  }
  if (roots.size() + graph.shared.size() >= INT32_MAX) throw Error("it has too many shared blocks");

  // A large tree can point to one node many times. Only its edges are worth a cache miss to skip
  // those.
  constexpr std::size_t kFewEdges = 8;
  std::vector<Node> last_source(roots.size() + graph.shared.size(), UINT32_MAX);
  graph.edges.starts.reserve(last_source.size() + 1);
  graph.bytes.reserve(last_source.size());
  std::uint64_t bytes = 0;
  bool absorbs = false;
  const auto add_tree = [&](std::span<const Word> values) {
    const auto own = [&](Block block, bool) {
      bytes += blocks.bytes(block);
      return absorbs = true;
    };
    marks.walk_tree(values, true, own, [&](Block block) {
      const std::uint64_t index = Blocks::index(block);
      const Node target =
          ranks[index / 64] - static_cast<Node>(std::popcount(bits[index / 64] >> index % 64));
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
  const auto prefetch_edges = [&](Block block) {
    if (blocks.header(block).tag() >= ocaml::kAbstractTag) return;
    for (const Word value :
         blocks.fields(block).first(std::min(kFewEdges, blocks.fields(block).size()))) {
      const std::optional<Block> target =
          ocaml::is_pointer(value) ? blocks.locate(value) : std::nullopt;
      if (!target) continue;
      marks.shared().prefetch(*target);
      prefetch(&ranks[Blocks::index(*target) / 64]);
    }
  };
  for (std::size_t i = 0; i < graph.shared.size(); i++) {
    if (i + kLookAhead < graph.shared.size()) prefetch_edges(graph.shared[i + kLookAhead]);
    const Block block = graph.shared[i];
    bytes = blocks.bytes(block);
    add_tree(blocks.children(block));
    end_node();
  }
  return graph;
}

}  // namespace ocs::heap
