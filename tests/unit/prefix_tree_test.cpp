#include "symbolizer/model/prefix_tree.h"

#include <map>
#include <random>

#include "tests/unit/catch.h"

namespace ocs {
namespace {

TEST_CASE("a prefix tree has one node for each distinct prefix") {
  enum class NodeId : std::uint32_t {};
  PrefixTree<NodeId, std::uint64_t> tree;
  std::map<std::vector<std::uint64_t>, NodeId> known;
  std::mt19937_64 random(1);
  int mistakes = 0;
  // Enough for the hash table to grow more than once.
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
  CHECK(tree.nodes().size() == known.size());
}

}  // namespace
}  // namespace ocs
