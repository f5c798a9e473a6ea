#include "heap/holders.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>

#include "symbolizer/model/profile.h"

namespace ocs::heap {
namespace {

// At most this many roots are recorded for a node, which bounds how often the node is visited.
constexpr std::uint8_t kMaxHolders = 32;
constexpr std::size_t kHoldersNamed = 3;
// Roots whose reach is within this factor are ordered by name, so that a little growth in one does
// not rename what they share.
constexpr double kLikeReach = 1.5;

}  // namespace

void Holders::add_root(const Graph& graph, Node root) {
  if (!roots_[root].continues_stack) stack_start_ = root;
  std::deque<Node> pending;
  const auto add = [&](Node node) {
    SetId& set = sets_of_[node];
    if (set != kNone<SetId> && (sets_[set].key >= stack_start_ || sizes_[node] == kMaxHolders ||
                                rank_of(node) != roots_[root].rank))
      return;
    set = sets_.intern(set, root);
    sizes_[node]++;
    reach_[root] += graph.bytes[node];
    pending.push_back(node);
  };
  const auto prefetch_node = [&](Node node) {
    prefetch(&sets_of_[node]);
    prefetch(&sizes_[node]);
    prefetch(&graph.bytes[node]);
  };
  for (add(root); !pending.empty();) {
    // The search is breadth first, so that it knows which nodes to prefetch for.
    if (pending.size() > 2 * kLookAhead) {
      prefetch(&graph.edges.starts[pending[2 * kLookAhead]]);
      prefetch(graph.edges.of(pending[kLookAhead]).data());
      const std::span<const Node> soon = graph.edges.of(pending[kLookAhead / 2]);
      for (const Node target : soon.first(std::min(kLookAhead, soon.size())))
        prefetch(&sets_of_[target]);
    }
    const Node node = pending.front();
    pending.pop_front();
    const std::span<const Node> targets = graph.edges.of(node);
    for (std::size_t i = 0; i < targets.size(); i++) {
      if (i + kLookAhead < targets.size()) prefetch_node(targets[i + kLookAhead]);
      add(targets[i]);
    }
  }
}

bool Holders::keeps_edge(Node source, Node target) const {
  return sets_of_[source] == sets_of_[target] ||
         (sizes_[target] > 1 && rank_of(source) == rank_of(target));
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
    for (const Node& target : targets) {
      prefetch(&sets_of_[edges.ahead_of(target)]);
      if (keeps_edge(node, target)) edges.targets[kept++] = target;
    }
  }
  edges.starts.back() = kept;
}

SourceFrame Holders::label(SetId set) const {
  std::vector<Node> members = sets_.path(set);
  const auto order = [&](Node root) {
    return std::pair(!roots_[root].has_source_name, reach_[root]);
  };
  std::ranges::sort(members, {}, order);
  for (auto first = members.begin(); first != members.end();) {
    auto limit = order(*first);
    limit.second = static_cast<std::uint64_t>(static_cast<double>(limit.second) * kLikeReach);
    const auto last = std::ranges::upper_bound(first, members.end(), limit, {}, order);
    std::ranges::sort(std::exchange(first, last), last, {},
                      [&](Node root) -> const std::string& { return roots_[root].label.function; });
  }
  std::vector<std::string_view> names;
  for (const Node root : std::span(members).first(std::min(members.size(), kHoldersNamed)))
    names.emplace_back(roots_[root].label.function);
  SourceFrame label = roots_[members.front()].label;
  label.function = fmt::format("{}{}{}]", kSharedPrefix, fmt::join(names, ", "),
                               members.size() > kHoldersNamed ? " and others" : "");
  return label;
}

}  // namespace ocs::heap
