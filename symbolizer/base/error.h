// `Error` is the one exception that we throw. Its message says what failed and on what, and its
// hint what the user can do.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace ocs {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = {})
      : std::runtime_error(message), hint_(std::move(hint)) {}

  [[nodiscard]] const std::string& hint() const { return hint_; }

 private:
  std::string hint_;
};

[[nodiscard]] inline Error system_error(const std::string& action, std::string hint = {},
                                        int code = errno) {
  return Error(action + ": " + std::generic_category().message(code), std::move(hint));
}

}  // namespace ocs
