// Opens a URL with $BROWSER, or with xdg-open where there is a display.
#pragma once

#include <string>

namespace ocs {

[[nodiscard]] bool open_in_browser(const std::string& url);

}  // namespace ocs
