#pragma once

#include "daemon/service/request.h"

namespace ocs {

struct TopOptions {
  std::string socket = kDefaultSocket;
  Time window = 5 * kSecond;
};

int top(const TopOptions& options);

}  // namespace ocs
