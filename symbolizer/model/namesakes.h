// Gives distinct names to functions of different files that share a name, as our reports and the
// Firefox Profiler's tools add up by name.
#pragma once

#include <initializer_list>

#include "symbolizer/model/profile.h"

namespace ocs {

// Appends the origin to each ambiguous function name, as in getrusage_[k] and
// strlen[ld-linux-x86-64.so.2]. A program's function keeps its plain name beside a library's, and a
// library's beside the loader's or the kernel's. A name that is ambiguous in any of the profiles is
// qualified in all of them.
void separate_namesakes(std::initializer_list<Profile*> profiles);

}  // namespace ocs
