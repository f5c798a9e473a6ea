// Filters a profile's samples by function, time, marker, process or thread.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

struct Selection {
  // A selected stack has a frame that matches a pattern of `focus`, and none that matches `ignore`.
  std::vector<std::string> focus;
  std::vector<std::string> ignore;
  std::optional<std::uint64_t> from;
  std::optional<std::uint64_t> to;
  // A selected sample is inside a marker that matches one of `markers`, and its process has a pid
  // or command line that matches one of `processes`.
  std::vector<std::string> markers;
  std::vector<std::string> processes;
  std::vector<std::string> threads;  // A selected sample's thread has such an id or name.
  std::vector<std::string> hide;  // Frames that match a pattern of `hide` are removed from stacks.

  [[nodiscard]] bool is_all() const {
    return focus.empty() && ignore.empty() && !from && !to && markers.empty() &&
           processes.empty() && threads.empty() && hide.empty();
  }
};

// Drops the samples that are outside the selection, and returns the patterns that match no
// function. Throws if a pattern for markers, processes or threads matches none.
std::vector<std::string> select(Profile& profile, const Selection& selection);

// Drops the stacks that no sample has, and the frames, functions and libraries that only they used.
void drop_unsampled(Profile& profile);

}  // namespace ocs
