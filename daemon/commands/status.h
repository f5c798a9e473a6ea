#pragma once

#include "daemon/service/request.h"

namespace ocs {

struct StatusOptions {
  std::string socket = kDefaultSocket;
  bool json = false;
};

int status(const StatusOptions& options);

}  // namespace ocs
