#include "symbolizer/model/prefix_tree.h"

#include <map>
#include <numeric>
#include <random>

#include "symbolizer/model/depth_first.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

TEST_CASE("a prefix tree has one node for each distinct prefix") {
  enum class NodeId : std::uint32_t {};
  PrefixTree<NodeId, std::uint64_t> tree;
  std::map<std::vector<std::uint64_t>, NodeId> known;
  std::mt19937_64 random(1);
  int mistakes = 0;
  // 20,000 paths are enough for the prefix tree's hash table to grow more than once.
  for (int round = 0; round < 20'000; round++) {
    std::vector<std::uint64_t> keys;
    NodeId id = kNone<NodeId>;
    for (auto depth = random() % 10; depth > 0; depth--) {
      keys.push_back(random() % 4);
      id = tree.intern(id, keys.back());
      if (known.try_emplace(keys, id).first->second != id) mistakes++;
    }
    if (tree.path(id) != keys || tree.intern(keys) != id) mistakes++;
  }
  CHECK(mistakes == 0);
  CHECK(tree.size() == known.size());

  // `fold_paths` is checked by folding each path's keys into a hash.
  const auto step = [](std::uint64_t above, std::uint64_t key) { return 5 * above + key + 1; };
  std::vector<bool> wanted(tree.size());
  for (std::size_t i = 0; i < wanted.size(); i += 7) wanted[i] = true;
  const auto hashes = fold_paths(tree, wanted, std::uint64_t{0}, step);
  for (const auto& [keys, id] : known) {
    if (wanted[index_of(id)] &&
        hashes[id] != std::accumulate(keys.begin(), keys.end(), std::uint64_t{0}, step))
      mistakes++;
  }
  std::vector<std::uint64_t> path;
  const auto enter = [&](NodeId id) {
    path.push_back(tree[id].key);
    if (known.extract(path).mapped() != id) mistakes++;
  };
  depth_first(tree, enter, [&](NodeId) { path.pop_back(); });
  CHECK(mistakes == 0);
  CHECK(known.empty());
  CHECK(path.empty());
}

}  // namespace
}  // namespace ocs
