// The service's process that samples all the time, and writes the history.
#pragma once

#include "daemon/protocol/connection.h"
#include "daemon/service/config.h"

namespace ocs {

// Runs until a signal. Other processes of the service reach it through the other end of `control`.
void run_collector(const Config& config, const std::string& state_directory, Channel& control);

enum class CollectorCommand : char {
  kStatus = 's',
  kFlush = 'f',  // It first stores what has been sampled.
  kCheck = 'c',  // It first looks for damage.
};

// Returns the "status" message.
[[nodiscard]] nlohmann::json ask_collector(const Channel& control, CollectorCommand command);

}  // namespace ocs
