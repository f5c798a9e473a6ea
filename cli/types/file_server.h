// Opens .cmt files for analysers. It runs in the user's own process, and so has the user's rights.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/model/code_mapping.h"
#include "symbolizer/base/fd.h"

namespace ocs {

// Returns a function that answers the requests on a socket, on a thread of its own. `directories`
// are searched first. Unless `pid` is 0, its root directory and its opam switch are used.
[[nodiscard]] std::function<void(Fd)> type_file_server(std::vector<std::string> directories,
                                                       Pid pid);

}  // namespace ocs
