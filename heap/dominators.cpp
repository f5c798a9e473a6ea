// Finds dominators with the Semi-NCA algorithm of Georgiadis, Tarjan and Werneck, without
// recursion. Nodes go by their preorder numbers, and 0 is a virtual parent of all the roots.
#include "heap/dominators.h"

#include <deque>
#include <numeric>

namespace ocs::heap {
namespace {

struct Search {
  // `nodes` and `parents` are indexed by preorder number.
  std::vector<Node> nodes = {kNoDominator};
  std::vector<Node> parents = {0};
  std::vector<Node> numbers;  // The preorder number of each node, or 0 if it was not reached.
};

Search search(const Edges& edges, Node roots) {
  Search result;
  result.numbers.resize(edges.size());
  result.nodes.reserve(edges.size() + 1);
  result.parents.reserve(edges.size() + 1);
  // An open node keeps its own place in the edges, as looking that up again would miss the cache.
  struct Open {
    const Node* next;
    Node left;
    Node number;
  };
  std::deque<Open> path;
  // Unlike `numbers`, these bits mostly fit in the cache.
  std::vector<bool> is_entered(edges.size());
  const auto enter = [&](Node node, Node parent) {
    is_entered[node] = true;
    const auto number = result.numbers[node] = static_cast<Node>(result.nodes.size());
    result.nodes.push_back(node);
    result.parents.push_back(parent);
    const std::span<const Node> targets = edges.of(node);
    for (const Node target : targets.first(std::min(kLookAhead, targets.size())))
      prefetch(&edges.starts[target]);
    return Open{targets.data(), static_cast<Node>(targets.size()), number};
  };
  for (Node root = 0; root < roots; root++) {
    for (Open open = enter(root, 0); open.left != 0 || !path.empty();) {
      if (open.left == 0) {
        open = path.back();
        path.pop_back();
        if (path.size() > kLookAhead) prefetch(path[path.size() - kLookAhead].next);
        continue;
      }
      const Node target = *open.next++;
      open.left--;
      if (is_entered[target]) continue;
      if (open.left != 0) path.push_back(open);
      open = enter(target, open.number);
    }
  }
  return result;
}

// The passes read the edges in their stored order, so that their cache misses can overlap.
Edges predecessors(Edges edges, const Search& order) {
  for (Node& target : edges.targets) {
    prefetch(&order.numbers[edges.ahead_of(target)]);
    target = order.numbers[target];
  }
  Edges result;
  result.starts.resize(order.nodes.size() + 1);
  const auto for_each_edge = [&](auto visit) {
    for (Node node = 0; node < edges.size(); node++) {
      if (order.numbers[node] == 0) continue;
      for (const Node& target : edges.of(node)) {
        prefetch(&result.starts[edges.ahead_of(target)]);
        visit(order.numbers[node], target);
      }
    }
  };
  for_each_edge([&](Node, Node target) { result.starts[target]++; });
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  result.targets.resize(result.starts.back());
  for_each_edge(
      [&](Node source, Node target) { result.targets[--result.starts[target]] = source; });
  return result;
}

std::vector<Node> semidominators(const Edges& sources, const Search& order, Node roots) {
  std::vector<Node> semi(order.nodes.size());
  // A node's `lowest` is the least semidominator on the compressed path from it to its `ancestor`.
  struct Link {
    Node ancestor;
    Node lowest;
  };
  std::vector<Link> links;
  links.reserve(semi.size());
  for (const Node parent : order.parents) links.push_back({parent, 0});
  std::vector<Node> path;
  for (auto number = static_cast<Node>(semi.size()); --number > 0;) {
    if (number > kLookAhead) {
      for (const Node source : sources.of(number - Node{kLookAhead})) prefetch(&links[source]);
    }
    semi[number] = order.nodes[number] < roots ? 0 : order.parents[number];
    for (const Node source : sources.of(number)) {
      if (source > number) {
        for (Node each = source; links[each].ancestor > number; each = links[each].ancestor)
          path.push_back(each);
        for (; !path.empty(); path.pop_back()) {
          const Node each = path.back();
          links[each].lowest = std::min(links[each].lowest, links[links[each].ancestor].lowest);
          links[each].ancestor = links[links[each].ancestor].ancestor;
        }
      }
      semi[number] = std::min(semi[number], source > number ? links[source].lowest : source);
    }
    links[number].lowest = semi[number];
  }
  return semi;
}

}  // namespace

std::vector<Dominated> find_dominators(Edges edges, Node roots) {
  Search order = search(edges, roots);
  const std::vector<Node> semi =
      semidominators(predecessors(std::move(edges), order), order, roots);
  // The immediate dominator is the first ancestor at or above the semidominator. Skew-binary jump
  // pointers find it in logarithmic time. Plain parent links would take quadratic time in all on a
  // long list whose cells have a second referrer.
  std::vector<Node>& dominators = order.parents;
  std::vector<Node> jumps(semi.size());
  std::vector<Node> depths(semi.size());
  std::vector<Dominated> result;
  result.reserve(semi.size());
  for (Node number = 1; number < semi.size(); number++) {
    Node& above = dominators[number];
    while (above > semi[number])
      above = jumps[above] > semi[number] ? jumps[above] : dominators[above];
    depths[number] = depths[above] + 1;
    const Node jump = jumps[above];
    jumps[number] =
        depths[above] - depths[jump] == depths[jump] - depths[jumps[jump]] ? jumps[jump] : above;
    result.push_back({order.nodes[number], order.nodes[above]});
  }
  return result;
}

}  // namespace ocs::heap
