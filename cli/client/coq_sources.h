// Gives Coq's sentences their file and line. The process that the user started reads the sources,
// and never the service, so that the kernel checks the user's own permissions.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

struct CoqSource {
  Pid pid = 0;
  std::string file{};
  std::vector<std::size_t> line_starts{};  // A file that could not be read has no lines.
};

// Reads the .v file that the process's command line names, if the process still runs.
[[nodiscard]] CoqSource read_coq_source(Pid pid);

// Names each sentence like "List.v:17 Require Import PeanoNat.". Without its file's text, a
// sentence has its byte offset in place of the line, as in "List.v@676".
void name_coq_markers(Batch& batch, std::span<const CoqSource> sources);

}  // namespace ocs
