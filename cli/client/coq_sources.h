// Gives Coq's sentences their file and line. The process that the user started reads the sources,
// and never the service, so that the kernel checks the user's own permissions.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

class CoqSources {
 public:
  // Reads the file that the process's command line names, if the process still runs.
  void read(Pid pid);
  // Makes each sentence "List.v:17 Require Import PeanoNat.". Without the file's text, a sentence
  // has its offset, as in "List.v@676".
  void name_markers(Batch& batch) const;

 private:
  struct Source {
    std::string file;
    std::vector<std::size_t> line_starts;
  };

  std::map<Pid, Source> by_process_;
};

}  // namespace ocs
