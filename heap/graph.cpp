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

  std::vector<Node> last_source(roots.size() + graph.shared.size(), UINT32_MAX);
  graph.edges.starts.reserve(last_source.size() + 1);
  graph.bytes.reserve(last_source.size());
  std::uint64_t bytes = 0;
  const auto add_tree = [&](std::span<const Word> values) {
    const auto own = [&](Block block, bool) {
      bytes += blocks.bytes(block);
      return true;
    };
    marks.walk_tree(values, true, own, [&](Block block) {
      const std::uint64_t index = Blocks::index(block);
      const Node target =
          ranks[index / 64] - static_cast<Node>(std::popcount(bits[index / 64] >> index % 64));
      if (std::exchange(last_source[target], graph.edges.size()) != graph.edges.size())
        graph.edges.targets.push_back(target);
    });
  };
  const auto end_node = [&] {
    graph.bytes.push_back(std::exchange(bytes, 0));
    graph.edges.starts.push_back(graph.edges.targets.size());
  };
  for (const Root& root : roots) {
    add_tree(root.values);
    end_node();
  }
  for (const Block block : graph.shared) {
    bytes = blocks.bytes(block);
    add_tree(blocks.children(block));
    end_node();
  }
  return graph;
}

}  // namespace ocs::heap
