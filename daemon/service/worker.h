// Answers one request, in a worker process of its own, so that no client can hold up another.
#pragma once

#include "daemon/service/config.h"
#include "daemon/service/listener.h"

namespace ocs {

// What a worker inherits from the supervisor.
struct WorkerContext {
  const Config& config;
  const std::string& state_directory;
  const std::string& socket;
  const Channel& sampler;  // The control channel of the sampler process.
};

// Sends all the replies to the request but the final End, or throws.
void answer_request(const ClientRequest& client, const WorkerContext& context);

}  // namespace ocs
