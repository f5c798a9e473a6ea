#include "symbolizer/analysis/moves.h"

#include <set>

#include "symbolizer/analysis/path_tree.h"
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

using enum PathTree::Side;

// Returns the kinds of block that only `side` has at their place, largest first.
std::vector<PathId> only_in(const PathTree& all, PathTree::Side side) {
  const auto size = [&](PathId id) { return static_cast<double>(all.paths[id].total.at(side)); };
  std::vector<PathId> found;
  for (const PathId id : all.paths.ids()) {
    if (all.paths[id].category == Category::kRuntime &&
        size(id) >= kSmallestMoveShare * static_cast<double>(all.sum) / 2 &&
        static_cast<double>(all.paths[id].total.at(1 - side)) <= kLeftoverShare * size(id))
      found.push_back(id);
  }
  std::ranges::stable_sort(found, std::greater{}, size);
  found.resize(std::min(found.size(), kMaxMoveCandidates));
  return found;
}

// Returns how much of the old structure at `from` is also in the new one at `to`.
std::uint64_t overlap(const PathTree& all, PathId from, PathId to) {
  std::uint64_t shared = 0;
  for (std::vector<std::pair<PathId, PathId>> pending = {{from, to}}; !pending.empty();) {
    const auto [old, current] = pending.back();
    pending.pop_back();
    shared += std::min(all.paths[old].self[kOld], all.paths[current].self[kNew]);
    for (const auto& [name, child] : all.paths[old].children) {
      if (const auto same = all.paths[current].children.find(name);
          same != all.paths[current].children.end())
        pending.emplace_back(child, same->second);
    }
  }
  return shared;
}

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
  const std::vector<PathId> appeared = only_in(all, kNew);
  for (const PathId from : only_in(all, kOld)) {
    const std::uint64_t old_size = all.paths[from].total[kOld];
    std::pair<std::uint64_t, PathId> best{0, kNone<PathId>};
    for (const PathId to : is_free(from) ? appeared : std::span<const PathId>()) {
      const auto [smaller, larger] = std::minmax(old_size, all.paths[to].total[kNew]);
      const double most =
          is_global(from) && is_global(to) ? kMostGrowthBetweenGlobals : kMostGrowth;
      // A structure keeps its type when it moves, but not the name of its field.
      if (all.paths[from].type != all.paths[to].type ||
          static_cast<double>(larger) > most * static_cast<double>(smaller) || !is_free(to))
        continue;
      const std::uint64_t shared = overlap(all, from, to);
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
      const FunctionId added =
          old.functions.add({std::string(without_element_count(function.name)), function.file});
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
