// Checks the processes that --pid names.
#pragma once

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "daemon/linux/process_handle.h"

namespace ocs {

// Throws, with the likely cause, if no process has the id.
[[nodiscard]] ProcessHandle find_target(Pid pid);

// Throws unless the process runs native OCaml code. Its files are read in the parser's sandbox.
void require_native_ocaml(Pid pid, Time parser_timeout);

}  // namespace ocs
