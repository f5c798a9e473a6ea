// An output file that is checked early and written later, atomically. A name that ends in ".gz" is
// gzipped. A device or a pipe is written to directly, and "-" is standard output.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ocs {

// A `Sink` receives a file's contents, one piece at a time.
using Sink = std::function<void(std::string_view)>;

struct UserIds {
  uid_t user;
  gid_t group;
};

class OutputFile {
 public:
  // The constructor throws if `path` is not writable, so that the failure comes before any work.
  explicit OutputFile(std::string path, std::optional<UserIds> owner = std::nullopt);

  [[nodiscard]] const std::string& path() const { return path_; }
  // Writes all that `produce` passes to its sink, and returns the number of bytes written.
  std::uint64_t write(const std::function<void(const Sink&)>& produce) const;

 private:
  std::string path_;
  // `target_` is `path_` with symbolic links resolved, or empty for a device or a pipe.
  std::string target_;
  std::optional<UserIds> owner_;
};

}  // namespace ocs
