// A line of status, if standard error is a terminal. It takes the bottom row and lets the others
// scroll above it, so that it never mixes with a command's output or with what is being typed.
#pragma once

#include <string_view>

#include "daemon/linux/clock.h"

namespace ocs {

class ProgressLine {
 public:
  ProgressLine() = default;
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Whether it is time to show() again.
  [[nodiscard]] bool due();
  void show(std::string_view text);

 private:
  Time next_ = 0;
  unsigned rows_ = 0;  // The terminal had this many rows when the bottom one was taken.
};

}  // namespace ocs
