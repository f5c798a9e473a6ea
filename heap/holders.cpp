#include "heap/holders.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ocs::heap {
namespace {

// At most this many roots are recorded for a node, which bounds how often the node is visited.
constexpr std::uint8_t kMaxHolders = 32;
constexpr std::size_t kHoldersNamed = 3;

}  // namespace

void Holders::add_root(const Graph& graph, Node root) {
  std::vector<Node> pending;
  const auto add = [&](Node node) {
    SetId& set = sets_of_[node];
    if (set != kNone<SetId> && (sets_[set].key == root || sizes_[node] == kMaxHolders ||
                                rank_of(node) != roots_[root].rank))
      return;
    set = sets_.intern(set, root);
    sizes_[node]++;
    reach_[root] += graph.bytes[node];
    pending.push_back(node);
  };
  for (add(root); !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    for (const Node target : graph.edges.of(node)) add(target);
  }
}

Holders::Holders(Graph& graph, std::span<const Root> roots)
    : roots_(roots),
      sets_of_(graph.edges.size(), kNone<SetId>),
      sizes_(graph.edges.size()),
      reach_(roots.size()) {
  for (Node root = 0; root < roots.size(); root++) add_root(graph, root);
  Edges& edges = graph.edges;
  std::uint64_t kept = 0;
  for (Node node = 0; node < edges.size(); node++) {
    const std::span<const Node> targets = edges.of(node);
    edges.starts[node] = kept;
    for (const Node target : targets) {
      if (rank_of(target) == rank_of(node)) edges.targets[kept++] = target;
    }
  }
  edges.starts.back() = kept;
}

std::string Holders::name(SetId set) const {
  std::vector<Node> members = sets_.path(set);
  std::ranges::stable_sort(members, {}, [&](Node root) {
    return std::pair(!roots_[root].has_source_name, reach_[root]);
  });
  std::vector<std::string_view> names;
  for (const Node root : std::span(members).first(std::min(members.size(), kHoldersNamed)))
    names.emplace_back(roots_[root].name);
  return fmt::format("[shared: {}{}]", fmt::join(names, ", "),
                     members.size() > kHoldersNamed ? " and others" : "");
}

}  // namespace ocs::heap
