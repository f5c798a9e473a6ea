// Assigns a profile's frames and stacks to groups, such as functions or modules: a report's rows.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "symbolizer/model/profile.h"

namespace ocs {

enum class GroupId : std::uint32_t {};

// Interns the names of groups, and gives each distinct name an id.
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
  // The groups that a sampled stack is attributed to. Either may be kNone.
  struct Attribution {
    GroupId innermost;  // The group whose self weight includes the stack.
    GroupId outermost = kNone<GroupId>;
  };

  GroupNames names;
  // The group of each stack's leaf frame, whose total includes the stack and all that extend it.
  Table<StackId, GroupId> last_frames{};
  SparseTable<StackId, Attribution> attributions{};  // Only the sampled stacks have an attribution.
};

[[nodiscard]] Grouping group_frames(const Profile& profile,
                                    const std::function<std::string(const Frame&)>& name_of);

[[nodiscard]] Grouping by_function(const Profile& profile);
[[nodiscard]] Grouping by_module(const Profile& profile);
[[nodiscard]] Grouping by_line(const Profile& profile);
[[nodiscard]] Grouping by_category(const Profile& profile);
// Groups the waits by their kind and by the innermost OCaml function outside the standard library.
[[nodiscard]] Grouping by_waiter(const Profile& profile);
// `by_caller` and `by_callee` group only the direct calls to and from `function`.
[[nodiscard]] Grouping by_caller(const Profile& profile, const std::string& function);
[[nodiscard]] Grouping by_callee(const Profile& profile, const std::string& function);

// Gives each stack's self weight to the group of its root frame, as heap snapshots need. Without
// `keeps_frames`, the other frames are removed from their groups.
void credit_roots(const Profile& profile, Grouping& grouping, bool keeps_frames);

// Takes the frames above each stack's outermost OCaml function, such as `_start`, out of their
// groups. Their totals say nothing, and their self weights stay.
void drop_start_up(const Profile& profile, Grouping& grouping);

// Returns Stdlib.List for Stdlib.List.map, and "" for a name that is not an OCaml function's.
[[nodiscard]] std::string_view module_of(std::string_view function);
[[nodiscard]] std::string_view top_module_of(std::string_view function);

// Rewrites the profile so that each group is a function, and merges adjacent frames of one group.
void regroup(Profile& profile, const Grouping& grouping);

}  // namespace ocs
