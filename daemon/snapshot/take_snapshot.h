// Takes a snapshot of a process's heap. This side opens the process and may pause it, and never
// looks at its memory.
#pragma once

#include <functional>

#include "daemon/model/code_mapping.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// A snapshot for another user has a `check_access`, which throws if that user may not read the
// process. It is called again after each step that takes hold of the process, as its id may have
// passed to another meanwhile.
[[nodiscard]] Profile take_snapshot(Pid pid, bool pause,
                                    const std::function<void()>& check_access = nullptr);

}  // namespace ocs
