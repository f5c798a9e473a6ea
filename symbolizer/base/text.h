// Helpers for names, paths and command lines.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace ocs {

// Returns valid UTF-8 with no control characters: anything else becomes \xNN. Text that comes from
// the profiled program must pass through this before it reaches a terminal or a file.
[[nodiscard]] std::string printable(std::string_view text);

// The length of the first character, or 0 if printable() would escape it.
[[nodiscard]] std::size_t printable_length(std::string_view text);

[[nodiscard]] bool starts_with_any(std::string_view text,
                                   std::initializer_list<std::string_view> prefixes);
[[nodiscard]] std::string replace_all(std::string_view text, std::string_view from,
                                      std::string_view to);
[[nodiscard]] std::string_view base_name(std::string_view path);

// The argument as one would type it to a shell.
[[nodiscard]] std::string shell_quote(std::string_view argument);
// A shell command, from arguments that each end with a zero byte.
[[nodiscard]] std::string command_line(std::string_view arguments);

}  // namespace ocs
