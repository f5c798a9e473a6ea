// Helpers for names, paths and command lines.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ocs {

// Returns valid UTF-8 with no control characters: any other byte becomes \xNN. Text from the
// profiled program must pass through `printable` before it reaches a terminal or a file.
[[nodiscard]] std::string printable(std::string_view text);
[[nodiscard]] std::vector<std::string> printable(std::vector<std::string> texts);

// Returns the bytes in the first UTF-8 character of `text`, or 0 if `printable` would escape it.
[[nodiscard]] std::size_t printable_length(std::string_view text);

[[nodiscard]] bool starts_with_any(std::string_view text,
                                   std::initializer_list<std::string_view> prefixes);
[[nodiscard]] std::string replace_all(std::string_view text, std::string_view from,
                                      std::string_view to);
[[nodiscard]] std::string_view base_name(std::string_view path);

// Quotes the argument for a POSIX shell, if it needs quoting.
[[nodiscard]] std::string shell_quote(std::string_view argument);
// Joins zero-terminated arguments, as in /proc/PID/cmdline, into a quoted shell command.
[[nodiscard]] std::string command_line(std::string_view arguments);

}  // namespace ocs
