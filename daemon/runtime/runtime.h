// Reads a running program's OCaml runtime.
#pragma once

#include "daemon/process/address_space.h"
#include "symbolizer/ocaml/heap_state.h"

namespace ocs {

[[nodiscard]] bool read_memory(Pid thread, std::uint64_t address, std::span<std::byte> buffer);

// Returns nothing for a process that has no OCaml code, or whose files are still being read. Throws
// if it has a runtime whose allocation cannot be sampled.
[[nodiscard]] std::optional<ProcessRuntime> find_runtime(const Layout& layout);

}  // namespace ocs
