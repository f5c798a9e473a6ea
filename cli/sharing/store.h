// The HTTP API of profiler.firefox.com's store.
#pragma once

#include <string>

namespace ocs {

struct Store {
  static constexpr std::size_t kMaxBytes = 150 << 20;

  std::string endpoint = "https://api.profiler.firefox.com";
  double timeout_seconds = 60;  // A transfer fails after this long without progress.

  struct Receipt {
    std::string token;  // It names the profile in its link.
    std::string key;    // Only this can delete the profile.
  };

  [[nodiscard]] Receipt upload(const std::string& gzipped) const;
  // Returns false if it was gone already.
  [[nodiscard]] bool remove(const Receipt& receipt) const;
};

}  // namespace ocs
