#pragma once

#include "daemon/service/request.h"

namespace ocs {

struct DoctorOptions {
  std::string socket = kDefaultSocket;
};

// Returns 0 if this user can record, with the service or without.
int doctor(const DoctorOptions& options);

}  // namespace ocs
