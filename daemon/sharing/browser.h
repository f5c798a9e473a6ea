#pragma once

#include <string>

namespace ocs {

// Starts $BROWSER, or xdg-open where there is a display. Returns whether it could.
[[nodiscard]] bool open_in_browser(const std::string& url);

// The URL with all but letters, digits and "-._~" as %XX, to be a part of another.
[[nodiscard]] std::string percent_encode(std::string_view url);

}  // namespace ocs
