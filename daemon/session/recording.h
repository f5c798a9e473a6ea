// The interface to what makes a recording: a Session in this process, or the service on its behalf.
#pragma once

#include <span>

#include "daemon/session/statistics.h"

namespace ocs {

struct Recording {
  Batch batch;
  Statistics statistics;
};

class RecordingSource {
 public:
  RecordingSource() = default;
  virtual ~RecordingSource() = default;
  RecordingSource(const RecordingSource&) = delete;
  RecordingSource& operator=(const RecordingSource&) = delete;

  // One of these chooses what to record.
  virtual void follow_command(Pid child) = 0;
  virtual void follow_running(std::span<const Pid> roots) = 0;
  virtual void follow_all() = 0;

  virtual void start() = 0;
  // Waits for something to do and does it. Returns by `deadline`, or when one of `others` is
  // readable. Returns false if the recording can go no further.
  virtual bool work(std::span<const int> others, Time deadline) = 0;
  [[nodiscard]] virtual const Tally& tally() const = 0;
  // Returns the processes that have printed their first Coq sentence since the last call.
  [[nodiscard]] virtual std::vector<Pid> take_coq_processes() = 0;
  [[nodiscard]] virtual Recording finish() = 0;
};

}  // namespace ocs
