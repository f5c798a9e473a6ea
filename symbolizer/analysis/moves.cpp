#include "symbolizer/analysis/moves.h"

#include <set>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/analysis/weights.h"
#include "symbolizer/model/retainer_name.h"

namespace ocs {
namespace {

// A structure has vanished, or appeared, if the other snapshot has at most this share of it there.
constexpr double kLeftoverShare = 0.1;
// Two structures are one if they share this much of the smaller, and are of like size. Data often
// passes to a stack or to a set of roots, but rarely between globals, which must be more alike.
constexpr double kSameShare = 0.9;
constexpr double kMostGrowth = 2;
constexpr double kMostGrowthBetweenGlobals = 1.15;
// Only structures with this share of the heap are paired, and only this many of them.
constexpr double kSmallestMoveShare = 0.002;
constexpr std::size_t kMaxMoveCandidates = 500;

enum class PathId : std::uint32_t {};
enum Side : std::uint8_t { kOld, kNew };

// The chains of retainers of both snapshots, merged by name.
class PathTree {
 public:
  struct Path {
    std::array<std::uint64_t, 2> self{};
    std::array<std::uint64_t, 2> total{};
    PathId root = kNone<PathId>;
    Category category = Category::kOther;
    GroupId type{};  // A structure keeps its type when it moves, but not the name of its field.
    std::map<GroupId, PathId> children{};
  };

  // Returns the path of each of the profile's stacks.
  Table<StackId, PathId> add(const Profile& profile, Measure measure, Side side) {
    Table<StackId, PathId> found;
    for (const StackId stack : profile.stacks.ids()) {
      const auto [frame_id, caller] = profile.stacks[stack];
      const Frame& frame = profile.frames[frame_id];
      const PathId parent = caller == kNone<StackId> ? kNone<PathId> : found[caller];
      const GroupId name = names.add(profile.functions[frame.function].name);
      const PathId path = tree.intern(parent, name);
      found.add(path);
      if (index_of(path) < paths.size()) continue;
      paths.add({.root = parent == kNone<PathId> ? path : paths[parent].root,
                 .category = frame.category,
                 .type = names.add(type_in(names[name]))});
      if (parent != kNone<PathId>) paths[parent].children[name] = path;
    }
    for (const auto& [stack, weight] : weigh(profile, measure))
      paths[found[stack]].self.at(side) += weight.sum;
    for (auto index = static_cast<std::uint32_t>(paths.size()); index-- > 0;) {
      Path& path = paths[PathId{index}];
      path.total.at(side) += path.self.at(side);
      const PathId parent = tree.parent_of(PathId{index});
      (parent == kNone<PathId> ? sum : paths[parent].total.at(side)) += path.total.at(side);
    }
    return found;
  }

  // Returns the kinds of block that only `side` has at their place, largest first.
  [[nodiscard]] std::vector<PathId> only_in(Side side) const {
    const auto size = [&](PathId id) { return static_cast<double>(paths[id].total.at(side)); };
    std::vector<PathId> found;
    for (const PathId id : paths.ids()) {
      if (paths[id].category == Category::kRuntime &&
          size(id) >= kSmallestMoveShare * static_cast<double>(sum) / 2 &&
          static_cast<double>(paths[id].total.at(1 - side)) <= kLeftoverShare * size(id))
        found.push_back(id);
    }
    std::ranges::stable_sort(found, std::greater{}, size);
    found.resize(std::min(found.size(), kMaxMoveCandidates));
    return found;
  }

  // Returns how much of the old structure at `from` is also in the new one at `to`.
  [[nodiscard]] std::uint64_t overlap(PathId from, PathId to) const {
    std::uint64_t shared = 0;
    for (std::vector<std::pair<PathId, PathId>> pending = {{from, to}}; !pending.empty();) {
      const auto [old, current] = pending.back();
      pending.pop_back();
      shared += std::min(paths[old].self[kOld], paths[current].self[kNew]);
      for (const auto& [name, child] : paths[old].children) {
        if (const auto same = paths[current].children.find(name);
            same != paths[current].children.end())
          pending.emplace_back(child, same->second);
      }
    }
    return shared;
  }

  [[nodiscard]] const std::string& name_of(PathId id) const { return names[tree[id].key]; }

  GroupNames names;
  PrefixTree<PathId, GroupId> tree;
  Table<PathId, Path> paths;
  std::uint64_t sum = 0;  // The size of both snapshots together.
};

// Returns the new place of each structure that has moved, by its old place.
std::map<PathId, PathId> pair_structures(const PathTree& all) {
  std::map<PathId, PathId> moved;
  std::set<PathId> taken;
  const auto is_free = [&](PathId id) {
    while (id != kNone<PathId> && !taken.contains(id)) id = all.tree.parent_of(id);
    return id == kNone<PathId>;
  };
  const auto is_global = [&](PathId id) {
    return all.paths[all.paths[id].root].category == Category::kOCaml;
  };
  const std::vector<PathId> appeared = all.only_in(kNew);
  for (const PathId from : all.only_in(kOld)) {
    const std::uint64_t old_size = all.paths[from].total[kOld];
    std::pair<std::uint64_t, PathId> best{0, kNone<PathId>};
    for (const PathId to : is_free(from) ? appeared : std::span<const PathId>()) {
      const auto [smaller, larger] = std::minmax(old_size, all.paths[to].total[kNew]);
      const double most =
          is_global(from) && is_global(to) ? kMostGrowthBetweenGlobals : kMostGrowth;
      if (all.paths[from].type != all.paths[to].type ||
          static_cast<double>(larger) > most * static_cast<double>(smaller) || !is_free(to))
        continue;
      const std::uint64_t shared = all.overlap(from, to);
      if (shared > best.first &&
          static_cast<double>(shared) >= kSameShare * static_cast<double>(smaller))
        best = {shared, to};
    }
    if (best.first == 0) continue;
    taken.insert({from, best.second});
    if (all.paths[from].root != all.paths[best.second].root) moved[from] = best.second;
  }
  return moved;
}

}  // namespace

std::vector<Move> follow_moves(Profile& old, const Profile& current, Measure measure) {
  // A structure can move only within one process.
  if (old.title != current.title) return {};
  PathTree all;
  const Table<StackId, PathId> old_paths = all.add(old, measure, kOld);
  const Table<StackId, PathId> new_paths = all.add(current, measure, kNew);
  const std::map<PathId, PathId> moved = pair_structures(all);

  std::map<PathId, StackId> places;
  for (const StackId stack : current.stacks.ids()) places.try_emplace(new_paths[stack], stack);
  const auto copy_stack = [&](StackId stack) {
    StackId copy = kNone<StackId>;
    for (const FrameId id : current.stacks.path(stack)) {
      const Frame& frame = current.frames[id];
      const Function& function = current.functions[frame.function];
      const FunctionId added = old.functions.add({function.name, function.file});
      copy = old.stacks.intern(
          copy,
          old.frames.add({.function = added, .category = frame.category, .line = frame.line}));
    }
    return copy;
  };
  Table<StackId, StackId> stacks;
  for (const StackId stack : old_paths.ids()) {
    const auto [frame, parent] = old.stacks[stack];
    const auto move = moved.find(old_paths[stack]);
    stacks.add(move != moved.end()
                   ? copy_stack(places.at(move->second))
                   : old.stacks.intern(parent == kNone<StackId> ? parent : stacks[parent], frame));
  }
  for_each_stack(old, [&](StackId& stack) { stack = stacks[stack]; });

  std::map<std::pair<PathId, PathId>, std::uint64_t> by_roots;
  for (const auto& [from, to] : moved)
    by_roots[{all.paths[from].root, all.paths[to].root}] += all.paths[from].total[kOld];
  std::vector<Move> moves;
  moves.reserve(by_roots.size());
  for (const auto& [roots, amount] : by_roots)
    moves.push_back({all.name_of(roots.first), all.name_of(roots.second), amount});
  std::ranges::stable_sort(moves, std::greater{}, &Move::amount);
  return moves;
}

}  // namespace ocs
