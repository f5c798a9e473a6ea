#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/capture/settings.h"
#include "daemon/system/proc.h"

namespace ocs {

// One of `pids`, `command` and `settings.all` says what to record.
struct RecordOptions {
  std::vector<Pid> pids;
  std::vector<std::string> command;
  Settings settings;
  std::optional<double> seconds;
  std::string output = "profile.json.gz";
  std::string statistics;
  std::string socket;  // Of the service. Without it, that is used only for lack of privilege.
  bool open = false;
};

// Returns the exit status.
int record(const RecordOptions& options);

}  // namespace ocs
