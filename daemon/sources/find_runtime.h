// Finds the OCaml runtime among the files that a process has mapped.
#pragma once

#include "daemon/process/address_space.h"
#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

// Returns nothing for a process that has no OCaml code, or whose files are still being read. Throws
// if the process has a runtime whose allocation cannot be sampled.
[[nodiscard]] std::optional<ProcessRuntime> find_runtime(const Layout& layout);
// Like find_runtime(), but also returns nothing for a runtime whose layout is unknown.
[[nodiscard]] std::optional<ProcessRuntime> find_known_runtime(const Layout& layout);

}  // namespace ocs
