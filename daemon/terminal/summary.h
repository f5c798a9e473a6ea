#pragma once

#include <string>

#include "daemon/capture/recording.h"

namespace ocs {

void print_summary(const Recording& recording, const std::string& path, std::uint64_t bytes);

}  // namespace ocs
