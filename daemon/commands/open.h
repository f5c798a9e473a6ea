#pragma once

#include <string>
#include <vector>

#include "daemon/system/signals.h"
#include "symbolizer/profile/profile.h"

namespace ocs {

struct OpenOptions {
  std::string input;
  std::vector<std::string> source_directories{};
  std::uint16_t port = 0;  // 0 for any that is free.
  bool no_browser = false;
};

int open_profile(const OpenOptions& options);

// Serves the profile to the browser, as the user behind sudo. At a signal it exits with `status`,
// without waiting for the browser to close its connections.
[[noreturn]] void show_profile(const Profile& profile, const OpenOptions& options,
                               const StopSignals& signals, int status);

}  // namespace ocs
