// The summary that ends a recording.
#pragma once

#include <string>

#include "daemon/session/recording.h"

namespace ocs {

void print_summary(const Profile& profile, const Statistics& statistics, const std::string& path,
                   std::uint64_t bytes);
void print_heap_summary(const Profile& snapshot, const std::string& path, std::uint64_t bytes);

}  // namespace ocs
