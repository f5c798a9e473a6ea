// Finds GC pauses, which are runs of a thread's consecutive samples that are all in the GC.
#pragma once

#include "symbolizer/analysis/collections.h"

namespace ocs {

struct GcPause {
  const Track* track;
  std::uint64_t start;
  std::uint64_t duration;
  const char* kind;      // The kind is "minor", "major", "compaction" or "domain sync".
  std::string function;  // The innermost OCaml function on the stack during the pause.
};

// Returns the GC pauses, longest first. A single sample shows no length, and so is no pause.
[[nodiscard]] std::vector<GcPause> find_pauses(const Profile& profile);

}  // namespace ocs
