#include "symbolizer/analysis/types.h"

#include "symbolizer/analysis/rows.h"
#include "symbolizer/model/retainer_name.h"

namespace ocs {

// The frames of roots and functions have no type. Only a row of unreached memory has weight there.
Grouping by_type(const Profile& snapshot) {
  Grouping grouping = group_frames(snapshot, [&](const Frame& frame) {
    return type_in(snapshot.functions[frame.function].name);
  });
  for (const StackId stack : snapshot.stacks.ids()) {
    if (snapshot.frames[snapshot.stacks[stack].key].category != Category::kRuntime)
      grouping.last_frames[stack] = kNone<GroupId>;
  }
  return grouping;
}

// The frame of a closure has the line of its function instead.
std::map<std::string, SourceFrame> find_type_declarations(const Profile& snapshot) {
  std::map<std::string, SourceFrame> declarations;
  for (const Frame& frame : snapshot.frames) {
    const auto& [name, file, library] = snapshot.functions[frame.function];
    if (frame.category == Category::kRuntime && frame.line != 0 &&
        name.find(kClosurePrefix) == std::string::npos)
      declarations.try_emplace(type_in(name), SourceFrame{type_in(name), file, frame.line});
  }
  return declarations;
}

bool have_unlike_types(const Profile& old, const Profile& current, Measure measure) {
  constexpr double kLargeShare = 0.2;
  const auto sum_up = [&](const Profile& snapshot) {
    std::pair<double, double> typed_and_not;
    for (const ReportRow& row : sum_groups(snapshot, by_type(snapshot), weigh(snapshot, measure)))
      (row.name.starts_with('[') ? typed_and_not.second : typed_and_not.first) +=
          static_cast<double>(row.self.sum);
    return typed_and_not;
  };
  const auto [old_typed, old_rest] = sum_up(old);
  const auto [new_typed, new_rest] = sum_up(current);
  const double least = kLargeShare * std::min(old_typed + old_rest, new_typed + new_rest);
  return std::min(new_typed - old_typed, old_rest - new_rest) > least ||
         std::min(old_typed - new_typed, new_rest - old_rest) > least;
}

void drop_element_counts(Profile& snapshot) {
  for (Function& function : snapshot.functions)
    function.name = without_element_count(function.name);
}

}  // namespace ocs
