#include "symbolizer/analysis/growth.h"

#include <set>

#include "symbolizer/analysis/path_tree.h"
#include "symbolizer/model/retainer_name.h"

namespace ocs {
namespace {

constexpr double kSmallestGrowthShare = 0.15;
// Less growth than this share of both heaps is no leak worth a table.
constexpr double kSmallestLeakShare = 0.001;

using enum PathTree::Side;

// The path to a structure can differ between snapshots, as when a promise above it is replaced. So
// a typed frame with no old figures takes those of one of its name that has vanished.
void graft_vanished(PathTree& all) {
  std::map<GroupId, PathId> vanished;
  for (const PathId id : all.paths.ids()) {
    if (all.paths[id].total[kNew] != 0 || all.name_of(id).find(kTypeSeparator) == std::string::npos)
      continue;
    PathId& largest = vanished.try_emplace(all.tree[id].key, id).first->second;
    if (all.paths[id].total[kOld] > all.paths[largest].total[kOld]) largest = id;
  }
  Table<PathId, PathId> formers(all.paths.size(), kNone<PathId>);
  std::set<PathId> taken;
  for (const PathId id : all.paths.ids()) {
    const auto [name, parent] = all.tree[id];
    if (all.paths[id].total[kOld] != 0 || parent == kNone<PathId>) continue;
    for (const auto* candidates :
         {formers[parent] == kNone<PathId> ? &vanished : &all.paths[formers[parent]].children,
          &vanished}) {
      const auto found = candidates->find(name);
      if (formers[id] == kNone<PathId> && found != candidates->end() &&
          taken.insert(found->second).second)
        formers[id] = found->second;
    }
  }
  Table<PathId, std::uint64_t> below(all.paths.size(), 0);
  for (auto index = static_cast<std::uint32_t>(all.paths.size()); index-- > 0;) {
    const PathId id{index};
    PathTree::Path& path = all.paths[id];
    if (path.total[kOld] != 0 || path.root == id) continue;
    path.total[kOld] =
        formers[id] == kNone<PathId> ? below[id] : all.paths[formers[id]].total[kOld];
    if (formers[id] != kNone<PathId>) path.elements[kOld] = all.paths[formers[id]].elements[kOld];
    below[all.tree.parent_of(id)] += path.total[kOld];
  }
}

}  // namespace

std::vector<Growth> find_growth(const Profile& old, const Profile& current, Measure measure) {
  PathTree all;
  all.add(old, measure, kOld);
  all.add(current, measure, kNew);
  graft_vanished(all);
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
