// Narrows a profile to some of its samples.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

struct Selection {
  std::vector<std::string> focus;   // A stack must have a frame that matches one of these Patterns,
  std::vector<std::string> ignore;  // and none that matches one of these.
  std::optional<std::uint64_t> from;
  std::optional<std::uint64_t> to;
  std::vector<std::string> markers;  // A sample must be inside a marker that matches one of these,
  std::vector<std::string> processes;  // and of a process that has such an id or command line.
  std::vector<std::string> hide;       // Frames that match one of these are removed.

  [[nodiscard]] bool is_all() const {
    return focus.empty() && ignore.empty() && !from && !to && markers.empty() &&
           processes.empty() && hide.empty();
  }
};

// Drops the other samples. Returns the patterns that match no function. Throws if one matches no
// marker or no process.
std::vector<std::string> select(Profile& profile, const Selection& selection);

// Drops the stacks that no sample has, with the names that only they had.
void drop_unsampled(Profile& profile);

}  // namespace ocs
