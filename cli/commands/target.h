// Checks the processes that --pid names.
#pragma once

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// Returns a descriptor that becomes readable when the process exits. Throws if there is none.
[[nodiscard]] Fd find_target(Pid pid);

// Throws unless the process runs native OCaml code. Its files are read in the parser's sandbox.
void require_native_ocaml(Pid pid, Time parser_timeout);

}  // namespace ocs
