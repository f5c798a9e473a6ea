// Prints messages for the user on standard error, with unprintable characters replaced.
#pragma once

#include <functional>
#include <string_view>

#include "symbolizer/base/error.h"

namespace ocs::log {

void start(bool verbose);

// Prints a message only with --verbose.
void debug(std::string_view message);
void info(std::string_view message);
// Reports a problem after which the run goes on, with a poorer result.
void warning(const Error& problem);
// Reports a problem that ends the run.
void error(const Error& problem);

// Sends all later warnings to `sink` instead of standard error.
void divert_warnings(std::function<void(const Error&)> sink);

// Returns the result of `work`, or 1 after reporting what it throws.
[[nodiscard]] int exit_status_of(const std::function<int()>& work);

}  // namespace ocs::log
