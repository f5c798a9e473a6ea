// Prints the summary at the end of a recording.
#pragma once

#include <string>

#include "daemon/model/statistics.h"
#include "symbolizer/model/profile.h"

namespace ocs {

void print_summary(const Profile& profile, const Statistics& statistics, const std::string& path,
                   std::uint64_t bytes);

// A heap snapshot's summary starts with these two parts too.
void print_diagnostics(const Profile& profile);
void print_file(const std::string& path, std::uint64_t bytes);

}  // namespace ocs
