// Prints source code with the weight of each line in the margin.
#pragma once

#include "cli/sharing/sources.h"

namespace ocs {

// `name` is that of a source file or of a function. Without `all_lines`, only those near a line
// that has any weight are printed.
void print_annotated(const Profile& profile, Measure measure, const std::string& name,
                     const Sources& sources, bool all_lines);

}  // namespace ocs
