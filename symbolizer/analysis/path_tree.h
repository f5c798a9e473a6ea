// Merges the chains of retainers of two heap snapshots, by their names.
#pragma once

#include <map>

#include "symbolizer/analysis/grouping.h"

namespace ocs {

enum class PathId : std::uint32_t {};

struct PathTree {
  enum Side : std::uint8_t { kOld, kNew };
  struct Path {
    std::array<std::uint64_t, 2> self{};
    std::array<std::uint64_t, 2> total{};
    std::array<std::uint64_t, 2> elements{};
    PathId root = kNone<PathId>;
    Category category = Category::kOther;
    GroupId type{};
    std::map<GroupId, PathId> children{};
  };

  // Returns the path of each of the profile's stacks.
  Table<StackId, PathId> add(const Profile& profile, Measure measure, Side side);
  [[nodiscard]] const std::string& name_of(PathId id) const { return names[tree[id].key]; }

  GroupNames names;
  PrefixTree<PathId, GroupId> tree;
  Table<PathId, Path> paths;
  std::uint64_t sum = 0;  // The size of both snapshots together.
};

}  // namespace ocs
