// Reads a text file that may be gzipped, and may have a byte order mark.
#pragma once

#include <string>

#include "symbolizer/base/error.h"

namespace ocs {

// Returns the file's text as UTF-8. An `Error` calls the file "it", for `cannot_read` to name.
[[nodiscard]] std::string read_text(const std::string& path, std::size_t max_bytes);

// Puts the file's name before the message of `cause`, and adds `hint` if `cause` has none.
[[nodiscard]] Error cannot_read(const std::string& path, const Error& cause, const char* hint);

}  // namespace ocs
