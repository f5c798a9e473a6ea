// Sorts a profile's frames into the rows of a report.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "symbolizer/model/profile.h"

namespace ocs {

enum class GroupId : std::uint32_t {};

// Numbers distinct names.
class GroupNames {
 public:
  GroupId add(const std::string& name) {
    const auto [entry, added] = ids_.try_emplace(name);
    if (added) entry->second = names_.add(name);
    return entry->second;
  }
  [[nodiscard]] const std::string& operator[](GroupId id) const { return names_[id]; }
  [[nodiscard]] std::size_t size() const { return names_.size(); }
  [[nodiscard]] auto ids() const { return names_.ids(); }

 private:
  Table<GroupId, std::string> names_;
  std::unordered_map<std::string, GroupId> ids_;
};

struct Grouping {
  // Each of these is a group or none.
  struct Owners {
    GroupId innermost;  // The stack counts as this group's own.
    GroupId outermost = kNone<GroupId>;
  };

  GroupNames names;
  // A stack counts in the total of its last frame's group, as do the stacks under it.
  Table<StackId, GroupId> last_frames{};
  SparseTable<StackId, Owners> owners{};  // It has the sampled stacks.
};

[[nodiscard]] Grouping group_frames(const Profile& profile,
                                    const std::function<std::string(const Frame&)>& name_of);

[[nodiscard]] Grouping by_function(const Profile& profile);
[[nodiscard]] Grouping by_module(const Profile& profile);
[[nodiscard]] Grouping by_line(const Profile& profile);
[[nodiscard]] Grouping by_category(const Profile& profile);
// Groups the waits by their kind and by the innermost function that is not the standard library's.
[[nodiscard]] Grouping by_waiter(const Profile& profile);
// These two keep only the direct calls to and from the function of this name.
[[nodiscard]] Grouping by_caller(const Profile& profile, const std::string& function);
[[nodiscard]] Grouping by_callee(const Profile& profile, const std::string& function);

// Makes each stack count as its root's own. Without `keeps_frames`, the other frames are in no
// group.
void credit_roots(const Profile& profile, Grouping& grouping, bool keeps_frames);

// Returns Stdlib.List for Stdlib.List.map, and nothing for a name that is not an OCaml function's.
[[nodiscard]] std::string_view module_of(std::string_view function);

// Makes each group a function, and each run of frames in one group a single frame.
void regroup(Profile& profile, const Grouping& grouping);

}  // namespace ocs
