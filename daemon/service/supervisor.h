// The supervisor is the service's first process. It accepts connections, and forks the sampler and
// a worker for each client. It parses no request, opens no user's file and runs no BPF.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/access/access.h"
#include "daemon/host/host.h"
#include "daemon/protocol/request.h"

namespace ocs {

struct ServiceOptions {
  std::string socket = kDefaultSocket;
  std::string state_directory = "/var/lib/ocsampled";
  std::string config;  // An empty `config` path means the default, /etc/ocsampled.json.
};

using HostFactory = std::function<std::unique_ptr<Host>(const Settings&, const Access&)>;

// Runs the service, whose sampler gets its Host from `open_host`. Returns the exit status.
int run_service(const ServiceOptions& options, const HostFactory& open_host);

}  // namespace ocs
