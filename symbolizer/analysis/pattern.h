#pragma once

#include <regex.h>

#include <memory>
#include <string>

#include "symbolizer/profile/profile.h"

namespace ocs {

// Matches the names that contain it. If no function's does, it is a POSIX extended regular
// expression. So Main.(|>) needs no escaping.
class Pattern {
 public:
  Pattern(std::string text, const Profile& profile);

  [[nodiscard]] bool matches(const std::string& name) const;

 private:
  std::string text_;
  std::shared_ptr<regex_t> compiled_;  // Null if it is no regular expression.
};

// The full name of the one function that `text` stands for: the function of that name, else of that
// last part, else that matches it. Throws if there are none or several.
[[nodiscard]] std::string find_function(const Profile& profile, const std::string& text);

}  // namespace ocs
