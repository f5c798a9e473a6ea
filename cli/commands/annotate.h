// Prints source code with the weight of each line in the margin.
#pragma once

#include "cli/commands/view.h"
#include "cli/sharing/sources.h"

namespace ocs {

// Prints the annotated source of the file or function `name`. Without `all_lines`, only the lines
// that have weight are printed, with some context.
void print_annotated(const Profile& profile, const View& view, const std::string& name,
                     const Sources& sources, bool all_lines);

}  // namespace ocs
