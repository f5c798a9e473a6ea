// Tells apart the functions of different files that have one name, as reports and the Firefox
// Profiler's own tools add up by name.
#pragma once

#include <initializer_list>

#include "symbolizer/model/profile.h"

namespace ocs {

// Appends where a function comes from, as in getrusage_[k] and strlen[ld-linux-x86-64.so.2]. A
// program's function keeps its plain name beside a library's, and a library's beside the loader's
// or the kernel's. A name that is ambiguous in any of the profiles is qualified in all of them.
void separate_namesakes(std::initializer_list<Profile*> profiles);

}  // namespace ocs
