// The patterns of --focus and similar options. A pattern matches the names that contain it. If no
// function's name does, it is a POSIX extended regular expression, unless it is written like a
// name: [Idle] and Main.(|>) are literal whether or not a profile has them.
#pragma once

#include <regex.h>

#include <memory>
#include <string>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

class Pattern {
 public:
  Pattern(std::string text, const Profile& profile);
  // Makes a pattern for `names` that are not functions', such as markers or command lines.
  Pattern(std::string text, const std::vector<std::string_view>& names);

  [[nodiscard]] bool matches(const std::string& name) const;

 private:
  std::vector<std::string> texts_;     // A name matches if it contains one of `texts_`.
  std::shared_ptr<regex_t> compiled_;  // The regular expression is null for a plain text pattern.
};

// Returns the full name of the one function or tail caller that `text` means. An exact name is
// preferred, then a name that ends in "." and `text`, then a pattern match. Throws if there are
// none or several.
[[nodiscard]] std::string find_function(const Profile& profile, const std::string& text);

}  // namespace ocs
