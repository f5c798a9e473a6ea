// Checks the processes that --pid names.
#pragma once

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "daemon/linux/process_handle.h"

namespace ocs {

// Returns a handle on the process `pid`, or throws an error with the likely reason for its absence.
[[nodiscard]] ProcessHandle find_target(Pid pid);

// Throws unless process `pid` runs native OCaml code. Its ELF files are parsed in a sandbox.
void require_native_ocaml(Pid pid, Time parser_timeout);

}  // namespace ocs
