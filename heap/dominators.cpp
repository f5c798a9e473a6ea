// Finds dominators with the Semi-NCA algorithm of Georgiadis, Tarjan and Werneck, without
// recursion. Nodes go by their preorder numbers, and 0 is a virtual parent of all the roots.
#include "heap/dominators.h"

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
  // The search's stack holds each open node, and how many of its edges have been followed.
  std::vector<std::pair<Node, Node>> path;
  const auto enter = [&](Node node) {
    if (result.numbers[node] != 0) return;
    result.numbers[node] = static_cast<Node>(result.nodes.size());
    result.nodes.push_back(node);
    result.parents.push_back(path.empty() ? 0 : result.numbers[path.back().first]);
    path.emplace_back(node, 0);
  };
  for (Node root = 0; root < roots; root++) {
    for (enter(root); !path.empty();) {
      auto& [node, done] = path.back();
      done < edges.of(node).size() ? enter(edges.of(node)[done++]) : path.pop_back();
    }
  }
  return result;
}

Edges predecessors(const Edges& edges, const Search& order) {
  Edges result;
  result.starts.resize(order.nodes.size() + 1);
  const auto for_each_edge = [&](auto visit) {
    for (Node source = 1; source < order.nodes.size(); source++) {
      for (const Node target : edges.of(order.nodes[source])) visit(source, order.numbers[target]);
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
  // `lowest[n]` is the least semidominator on the compressed path from n to `ancestors[n]`.
  std::vector<Node> lowest(semi.size());
  std::vector<Node> ancestors = order.parents;
  std::vector<Node> path;
  for (auto number = static_cast<Node>(semi.size()); --number > 0;) {
    semi[number] = order.nodes[number] < roots ? 0 : order.parents[number];
    for (const Node source : sources.of(number)) {
      if (source > number) {
        for (Node each = source; ancestors[each] > number; each = ancestors[each])
          path.push_back(each);
        for (; !path.empty(); path.pop_back()) {
          const Node each = path.back();
          lowest[each] = std::min(lowest[each], lowest[ancestors[each]]);
          ancestors[each] = ancestors[ancestors[each]];
        }
      }
      semi[number] = std::min(semi[number], source > number ? lowest[source] : source);
    }
    lowest[number] = semi[number];
  }
  return semi;
}

}  // namespace

std::vector<Dominated> find_dominators(const Edges& edges, Node roots) {
  Search order = search(edges, roots);
  const std::vector<Node> semi = semidominators(predecessors(edges, order), order, roots);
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
