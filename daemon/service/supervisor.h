// The service's first process. It opens no user's file and runs no BPF. It accepts connections, and
// forks the collector and a worker for each client.
#pragma once

#include <string>

#include "daemon/protocol/request.h"

namespace ocs {

struct ServiceOptions {
  std::string socket = kDefaultSocket;
  std::string state_directory = "/var/lib/ocsampled";
  std::string config;  // If it is empty, the default file is read.
};

int run_service(const ServiceOptions& options);

}  // namespace ocs
