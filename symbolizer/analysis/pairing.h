#pragma once

#include <map>
#include <string>

#include "symbolizer/profile/profile.h"

namespace ocs {

// Gives the functions of `old` the names that they have in `current`, and returns their former
// names by their new ones. Afterwards, equal names mean the same function.
//
// A name with a position in it, such as Main.go.(fun:12), changes with every edit above it, and may
// pass to a neighbour. Those are paired by their order, their callers and callees, and by how far
// the lines around them have moved. A name may also gain or lose the parts in its middle, which
// only some compilers record.
std::map<std::string, std::string> pair_functions(Profile& old, const Profile& current);

}  // namespace ocs
