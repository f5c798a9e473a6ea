// Messages for the person at the terminal. All go to standard error, as printable text.
#pragma once

#include <functional>
#include <string_view>

#include "symbolizer/base/error.h"

namespace ocs::log {

void start(bool verbose);

// These messages show only with --verbose.
void debug(std::string_view message);
void info(std::string_view message);
// The run goes on, with a poorer result.
void warning(const Error& problem);
// The run ends.
void error(const Error& problem);

// From now on, warnings go there instead.
void divert_warnings(std::function<void(const Error&)> sink);

// Returns the result of `work`, or 1 after reporting what it throws.
[[nodiscard]] int exit_status_of(const std::function<int()>& work);

}  // namespace ocs::log
