// A recording, and the interface between its driver and whoever asked for it.
#pragma once

#include "daemon/model/statistics.h"

namespace ocs {

struct Recording {
  Batch batch;
  Statistics statistics;
};

// The CPU samples that a recording has taken so far.
struct Progress {
  std::uint64_t samples = 0;
  std::uint64_t incomplete = 0;
  std::uint64_t max_depth = 0;
};

// Receives a recording's progress, and decides when the recording ends. The command line implements
// RecordingControl for its user, and the service for its client.
class RecordingControl {
 public:
  virtual ~RecordingControl() = default;

  virtual void on_start() = 0;
  // Reports that a process has printed its first Coq sentence, so its source can now be read.
  virtual void on_coq_process(Pid pid) = 0;
  [[nodiscard]] virtual bool should_continue(const Progress& progress) = 0;
  // The driver asks should_continue() again once one of fds() is readable, or by the deadline.
  [[nodiscard]] virtual std::vector<int> fds() const = 0;
  [[nodiscard]] virtual Time deadline() const = 0;
};

}  // namespace ocs
