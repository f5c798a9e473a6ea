// Adds a file and a line to the marker of each Coq sentence. The client reads the sources, and
// never the service, so that the kernel checks the user's own permissions.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

struct CoqSource {
  Pid pid = 0;
  std::string file{};
  // The byte offset of each line of `file`. The list is empty if the file could not be read.
  std::vector<std::size_t> line_starts{};
};

// Reads the Coq source (.v) that a process's command line names, if the process still runs.
[[nodiscard]] CoqSource read_coq_source(Pid pid);

// Names the marker of each Coq sentence like "List.v:17 Require Import PeanoNat.". If the source
// could not be read, the byte offset replaces the line, as in "List.v@676".
void name_coq_markers(Batch& batch, std::span<const CoqSource> sources);

}  // namespace ocs
