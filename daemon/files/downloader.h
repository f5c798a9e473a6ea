// Downloads files from the servers of $DEBUGINFOD_URLS, in a process that has no privileges.
#pragma once

#include <optional>

#include "daemon/sandbox/sandbox.h"

namespace ocs {

constexpr const char* kDownloaderArgument = "internal-downloader";

class Downloader {
 public:
  enum class Part : std::uint8_t { kDebugFile, kExecutable };

  // Returns an empty Fd if no server has the file, and throws if none could be asked.
  [[nodiscard]] Fd download(const std::string& build_id, Part part);

 private:
  std::optional<Sandbox> process_;
};

// The main function of the unprivileged process that downloads from debuginfod.
int run_downloader();

}  // namespace ocs
