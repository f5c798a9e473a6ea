// The patterns of --focus and its like. One matches the names that contain it. If no function's
// name does, it is a POSIX extended regular expression, unless it is written like a name: [Idle]
// and Main.(|>) mean themselves whether or not a profile has them.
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
  // This one is for other names than those of functions.
  Pattern(std::string text, const std::vector<std::string_view>& names);

  [[nodiscard]] bool matches(const std::string& name) const;

 private:
  std::vector<std::string> texts_;     // A name that contains one of these matches.
  std::shared_ptr<regex_t> compiled_;  // It is null if the pattern is plain text.
};

// The full name of the one function that `text` stands for: the function of that name, else of that
// last part, else that matches it. Throws if there are none or several.
[[nodiscard]] std::string find_function(const Profile& profile, const std::string& text);

}  // namespace ocs
