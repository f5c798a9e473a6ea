// Serves a profile and its sources to profiler.firefox.com, from a port of this machine.
#pragma once

#include "daemon/linux/signals.h"
#include "symbolizer/model/profile.h"

namespace ocs {

constexpr const char* kProfilerSite = "https://profiler.firefox.com";

struct OpenOptions {
  std::string input;
  std::vector<std::string> source_directories{};
  std::uint16_t port = 0;  // With port 0, any free port is used.
  bool no_browser = false;
};

// Returns the profile as gzipped Firefox JSON, which profiler.firefox.com and its store take.
[[nodiscard]] std::string gzipped_profile(const Profile& profile);

// Serves the profile to the browser, as the user who ran sudo if there is one. A stop signal ends
// the process with `status`, without waiting for the browser.
[[noreturn]] void show_profile(const Profile& profile, const OpenOptions& options,
                               const StopSignals& signals, int status);

}  // namespace ocs
