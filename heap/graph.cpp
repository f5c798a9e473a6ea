#include "heap/graph.h"

namespace ocs::heap {

void Marks::mark(std::span<const Word> values) {
  constexpr std::size_t kMaxUnstable = 1 << 20;
  constexpr Block kInRoot{UINT64_MAX};
  blocks_.walk(values, kInRoot, [&](Word value, Block referrer) {
    std::optional<std::pair<Block, Block>> next;
    const auto [kind, block] = blocks_.resolve(value);
    if (kind == Blocks::Kind::kNoBlock) return next;
    const std::uint64_t word = Blocks::index(block) / 64;
    const std::uint64_t bit = std::uint64_t{1} << Blocks::index(block) % 64;
    if (kind == Blocks::Kind::kBlock && is_seen(block)) {
      shared_[word] |= bit;
    } else if (kind == Blocks::Kind::kBlock &&
               bytes + blocks_.header(block).bytes() <= blocks_.memory.words.size_bytes()) {
      // Marking stops at the size of the memory copy. Only corrupt blocks overlap and so exceed it,
      // and scanning them all could take quadratic time.
      seen_[word] |= bit;
      count++;
      bytes += blocks_.header(block).bytes();
      next = {block, block};
    } else {
      lost++;
      if (referrer != kInRoot && unstable.size() < kMaxUnstable &&
          (unstable.empty() || unstable.back() != referrer))
        unstable.push_back(referrer);
    }
    return next;
  });
}

void Marks::add(Root& root) {
  const auto is_lost = [&](Word value) {
    return blocks_.resolve(value).kind == Blocks::Kind::kLost;
  };
  const auto is_unsound = [&](Word value) {
    const auto [kind, block] = blocks_.resolve(value);
    return kind != Blocks::Kind::kBlock ||
           (!is_seen(block) && blocks_.header(block).tag() < ocaml::kAbstractTag &&
            std::ranges::any_of(blocks_.fields(block), is_lost));
  };
  for (Root::Part& part : root.parts) {
    if (part.guessed) std::erase_if(part.values, is_unsound);
    mark(part.values);
  }
}

Root Marks::add_ephemerons(std::vector<Address> ephemerons) {
  // One ephemeron's data can be another's key, so marking takes a round for each link of a chain.
  constexpr int kMaxRounds = 64;
  Root root{"[ephemeron data]", Root::Rank::kEphemeron, {{}}};
  std::vector<Word>& values = root.parts[0].values;
  const auto is_alive = [&](Word value) {
    const auto [kind, block] = blocks_.resolve(value);
    return kind != Blocks::Kind::kBlock || is_seen(block);
  };
  const auto add_data = [&](Address ephemeron) {
    const auto [kind, block] = blocks_.resolve(ephemeron);
    if (kind != Blocks::Kind::kBlock || blocks_.header(block).size() <= ocaml::kEphemeronData)
      return true;
    const Word& data = blocks_.fields(block)[ocaml::kEphemeronData];
    const std::span<const Word> keys = blocks_.fields(block).subspan(ocaml::kEphemeronKeys);
    if (is_alive(data)) return true;
    if (!is_seen(block) || !std::ranges::all_of(keys, is_alive)) return false;
    values.push_back(data);
    mark({&data, 1});
    return true;
  };
  for (int round = 0; round < kMaxRounds && std::erase_if(ephemerons, add_data) != 0; round++)
    continue;
  return root;
}

Graph contract(Blocks& blocks, const Marks& marks, std::span<const Root> roots) {
  Graph graph;
  const std::vector<std::uint64_t>& bits = marks.shared_bits();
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
      bytes += blocks.header(block).bytes();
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
    for (const Root::Part& part : root.parts) add_tree(part.values);
    end_node();
  }
  for (const Block block : graph.shared) {
    bytes = blocks.header(block).bytes();
    if (blocks.header(block).tag() < ocaml::kAbstractTag) add_tree(blocks.children(block));
    end_node();
  }
  return graph;
}

}  // namespace ocs::heap
