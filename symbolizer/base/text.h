#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace ocs {

// Valid UTF-8 with no control characters: anything else becomes \xNN. Names, paths and command
// lines come from the profiled program, and must not reach a terminal or a file as anything but
// text.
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

}  // namespace ocs
