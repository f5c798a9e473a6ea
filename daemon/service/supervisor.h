#pragma once

#include <string>

#include "daemon/service/request.h"

namespace ocs {

struct ServiceOptions {
  std::string socket = kDefaultSocket;
  std::string state_directory = "/var/lib/ocsampled";
  std::string config;  // Empty for the default file.
};

// The service's first process. It opens no user's file and runs no BPF: it answers the door, and
// forks the collector and a worker for each call. Returns the exit status.
int run_service(const ServiceOptions& options);

}  // namespace ocs
