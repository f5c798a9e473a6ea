// The analyser's end of the socket on which it asks for .cmt files.
#pragma once

#include "heap/program.h"
#include "heap/types/type_files.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// If the other end hangs up or takes too long, all further files count as missing.
[[nodiscard]] heap::TypeFiles ask_for_type_files(Fd socket, const heap::Program& program);

}  // namespace ocs
