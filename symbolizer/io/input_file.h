// Reads a file as people save it: gzipped or not, with or without a byte order mark.
#pragma once

#include <string>

#include "symbolizer/base/error.h"

namespace ocs {

// Returns UTF-8. Throws an Error that speaks of the file as "it".
[[nodiscard]] std::string read_text(const std::string& path, std::size_t max_bytes);

// Puts the file's name before such an error, and gives it `hint` if it has none.
[[nodiscard]] Error cannot_read(const std::string& path, const Error& cause, const char* hint);

}  // namespace ocs
