// The service's process that samples all the time, and writes the history.
#pragma once

#include "daemon/host/host.h"
#include "daemon/protocol/connection.h"
#include "daemon/service/config.h"

namespace ocs {

// Runs the sampler until it is signalled to stop. Workers send it commands through `control`.
void run_sampler(Host& host, const Config& config, const std::string& state_directory,
                 Channel& control);

// The sampler answers every command with its status.
enum class SamplerCommand : char {
  kStatus = 's',
  kFlush = 'f',  // The sampler first stores what it has sampled so far.
  kCheck = 'c',  // The sampler first checks the history for damage.
};

[[nodiscard]] reply::Status ask_sampler(const Channel& control, SamplerCommand command);

}  // namespace ocs
