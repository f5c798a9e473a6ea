// Lists the stalls of a profile: the long turns of its event loops, with the handler of each.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs {

struct Stall {
  const Track* track;
  std::uint64_t start;
  std::uint64_t duration;
  std::string function;  // The program's own function that has most of the turn's time.
  // The program's own functions that called or awaited `function`, innermost first.
  std::vector<std::string> callers;
  std::string_view wait{};  // The kind of wait that has most of the time in `function`, if any has.

  // Returns the function, and after it any kind of wait.
  [[nodiscard]] std::string label() const {
    return wait.empty() ? function : function + " [" + std::string(wait) + "]";
  }
};

// Returns the stalls, longest first.
[[nodiscard]] std::vector<Stall> find_stalls(const Profile& profile);

}  // namespace ocs
