// Groups the frames of a heap snapshot by the types of their blocks.
#pragma once

#include <map>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/model/location.h"

namespace ocs {

// A type's self weight is that of its own blocks, and its total includes all that they retain.
[[nodiscard]] Grouping by_type(const Profile& snapshot);
// Returns the file and line that declare each of the snapshot's types that has a declaration.
[[nodiscard]] std::map<std::string, SourceFrame> find_type_declarations(const Profile& snapshot);

// Returns whether much of one snapshot seems to be the same data as in the other, without its
// types.
[[nodiscard]] bool have_unlike_types(const Profile& old, const Profile& current, Measure measure);

// Takes the numbers of elements out of the names, which would differ between any two snapshots.
void drop_element_counts(Profile& snapshot);

}  // namespace ocs
