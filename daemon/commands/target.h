#pragma once

#include "daemon/system/clock.h"
#include "daemon/system/proc.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// A descriptor that becomes readable when the process exits. Throws if there is no such process.
[[nodiscard]] Fd find_target(Pid pid);

// Throws unless the process runs native OCaml code. Its files are read in the parser's sandbox.
void require_native_ocaml(Pid pid, Time parser_timeout);

}  // namespace ocs
