// Finds the pauses of the collector: runs of a thread's samples that are all inside it.
#pragma once

#include "symbolizer/analysis/collections.h"

namespace ocs {

struct GcPause {
  const Track* track;
  std::uint64_t start;
  std::uint64_t duration;
  const char* kind;      // It is "minor", "major", "compaction" or "domain sync".
  std::string function;  // This is the innermost OCaml function.
};

// The longest comes first. A single sample says nothing of a length, and is no pause.
[[nodiscard]] std::vector<GcPause> find_pauses(const Profile& profile);

}  // namespace ocs
