// Decides which functions of two profiles are the same, where their names alone cannot.
#pragma once

#include <map>
#include <string>

#include "symbolizer/analysis/weights.h"

namespace ocs {

// Renames the functions of two profiles so that equal names mean the same function. Returns a map
// from each new name to its former name in `old`.
//
// A name with a position in it, such as Main.go.(fun:12), changes with every edit above it, and may
// pass to a neighbour. Such functions are paired by their order, their callers and callees, and by
// how far the lines around them have moved. Where that is ambiguous, the candidates on both sides
// become one function, Main.go.(fun:?). A name may also gain or lose the parts in its middle, which
// only some compilers record.
std::map<std::string, std::string> pair_functions(Profile& old, Profile& current, Measure measure);

}  // namespace ocs
