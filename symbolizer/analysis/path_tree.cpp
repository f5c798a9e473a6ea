#include "symbolizer/analysis/path_tree.h"

#include "symbolizer/analysis/weights.h"
#include "symbolizer/model/retainer_name.h"

namespace ocs {

Table<StackId, PathId> PathTree::add(const Profile& profile, Measure measure, Side side) {
  Table<StackId, PathId> found;
  for (const StackId stack : profile.stacks.ids()) {
    const auto [frame_id, caller] = profile.stacks[stack];
    const Frame& frame = profile.frames[frame_id];
    const PathId parent = caller == kNone<StackId> ? kNone<PathId> : found[caller];
    const std::string& text = profile.functions[frame.function].name;
    const GroupId name = names.add(std::string(without_element_count(text)));
    const PathId path = tree.intern(parent, name);
    found.add(path);
    if (index_of(path) == paths.size()) {
      paths.add({.root = parent == kNone<PathId> ? path : paths[parent].root,
                 .category = frame.category,
                 .type = names.add(type_in(text))});
    }
    if (parent != kNone<PathId>) paths[parent].children[name] = path;
    paths[path].elements.at(side) += element_count(text);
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

}  // namespace ocs
