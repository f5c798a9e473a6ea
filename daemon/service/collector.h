// The service's process that samples all the time, and writes the history.
#pragma once

#include "daemon/service/config.h"
#include "daemon/service/connection.h"

namespace ocs {

// Runs until a signal. Other processes of the service reach it through the other end of `control`.
void run_collector(const Config& config, const std::string& state_directory, Channel& control);

enum class Errand : char {
  kStatus = 's',
  kFlush = 'f',  // First store what has been sampled.
  kCheck = 'c',  // First look for damage.
};

// Returns the "status" message.
[[nodiscard]] nlohmann::json ask_collector(const Channel& control, Errand errand);

}  // namespace ocs
