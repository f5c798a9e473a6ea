// Uploads and deletes profiles through the HTTP API of profiler.firefox.com's store.
#pragma once

#include <string>

namespace ocs {

struct Store {
  static constexpr std::size_t kMaxBytes = 150 << 20;

  std::string endpoint = "https://api.profiler.firefox.com";
  double timeout_seconds = 60;  // A transfer fails after this long without progress.

  struct Receipt {
    std::string token;  // The token identifies the uploaded profile in its link.
    std::string key;    // The key is the secret that is needed to delete the profile.
  };

  [[nodiscard]] Receipt upload(const std::string& gzipped) const;
  // Deletes an uploaded profile. Returns false if the server no longer had it.
  [[nodiscard]] bool remove(const Receipt& receipt) const;
};

}  // namespace ocs
