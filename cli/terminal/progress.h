// Shows a progress line if standard error is a terminal. The line takes the bottom row while the
// others scroll above it, so that it never mixes with a command's output or with typed input.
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

  // Returns whether the progress line should be redrawn now.
  [[nodiscard]] bool due();
  void show(std::string_view text);

 private:
  Time next_ = 0;
  // `rows_` is the terminal's height when the progress line was last drawn, or 0 before that.
  unsigned rows_ = 0;
};

}  // namespace ocs
