// Finds out which of a profile's OCaml modules are installed libraries, and not the program's own.
#pragma once

#include <span>

#include "symbolizer/model/profile.h"

namespace ocs {

// A unit records its source path relative
// to its own project, so a library's `src/io.ml` looks like the program's. But only the program's
// sources lie in the tree that holds its executable. Without that tree, the result is a guess.
[[nodiscard]] InstalledLibraries find_installed_libraries(const Profile& profile);

// Takes the modules whose sources are in one of `directories` for the program's own.
void adopt_modules(Profile& profile, std::span<const std::string> directories);

// Gives two profiles the same libraries, so that their rows match. A module that is a library in
// either is one in both, unless that was a guess. `adopt_modules` must have seen both.
void share_libraries(Profile& old, Profile& current);

}  // namespace ocs
