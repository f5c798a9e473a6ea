#include "symbolizer/analysis/growth.h"

#include "symbolizer/analysis/path_tree.h"

namespace ocs {
namespace {

constexpr double kSmallestGrowthShare = 0.15;
// Less growth than this share of both heaps is no leak worth a table.
constexpr double kSmallestLeakShare = 0.001;

}  // namespace

std::vector<Growth> find_growth(const Profile& old, const Profile& current, Measure measure) {
  PathTree all;
  all.add(old, measure, PathTree::kOld);
  all.add(current, measure, PathTree::kNew);
  const auto growth_of = [&](PathId id) {
    const auto [before, after] = all.paths[id].total;
    return static_cast<double>(after) - static_cast<double>(before);
  };
  std::vector<PathId> roots;
  double sum = 0;
  for (const PathId id : all.paths.ids()) {
    if (all.paths[id].root != id) continue;
    roots.push_back(id);
    sum += std::max(growth_of(id), 0.0);
  }
  const double least = std::max(
      {kSmallestGrowthShare * sum, kSmallestLeakShare * static_cast<double>(all.sum), 1.0});
  std::vector<std::pair<PathId, std::uint32_t>> pending;
  const auto add_grown = [&](std::vector<PathId> ids, std::uint32_t depth) {
    std::erase_if(ids, [&](PathId id) { return growth_of(id) < least; });
    std::ranges::stable_sort(ids, {}, growth_of);
    for (const PathId id : ids) pending.emplace_back(id, depth);
  };
  std::vector<Growth> grown;
  for (add_grown(roots, 0); !pending.empty();) {
    const auto [id, depth] = pending.back();
    pending.pop_back();
    grown.push_back({all.name_of(id), depth, all.paths[id].total, all.paths[id].elements});
    std::vector<PathId> children;
    for (const auto& [name, child] : all.paths[id].children) children.push_back(child);
    add_grown(std::move(children), depth + 1);
  }
  return grown;
}

}  // namespace ocs
