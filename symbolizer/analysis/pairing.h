// Decides which functions of two profiles are the same, where their names alone cannot.
#pragma once

#include <map>
#include <string>

#include "symbolizer/analysis/weights.h"

namespace ocs {

// Renames functions so that equal names mean the same function, and returns the former names in
// `old` by their new ones.
//
// A name with a position in it, such as Main.go.(fun:12), changes with every edit above it, and may
// pass to a neighbour. Those are paired by their order, their callers and callees, and by how far
// the lines around them have moved. Where that leaves a doubt, the candidates on both sides become
// one function, Main.go.(fun:?). A name may also gain or lose the parts in its middle, which only
// some compilers record.
std::map<std::string, std::string> pair_functions(Profile& old, Profile& current, Measure measure);

}  // namespace ocs
