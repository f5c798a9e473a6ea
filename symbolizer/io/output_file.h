// A file that will be written later, and appears whole or not at all. It is gzipped if its name
// ends in ".gz". A device or a pipe is written to directly, and "-" is standard output.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ocs {

// Takes the next piece of a file.
using Sink = std::function<void(std::string_view)>;

struct Owner {
  uid_t user;
  gid_t group;
};

class OutputFile {
 public:
  // Throws now if the file could not be written then.
  explicit OutputFile(std::string path, std::optional<Owner> owner = std::nullopt);

  [[nodiscard]] const std::string& path() const { return path_; }
  // Returns the number of bytes written.
  std::uint64_t write(const std::function<void(const Sink&)>& produce) const;

 private:
  std::string path_;
  std::string target_;  // It has its links resolved, or is empty for a device or a pipe.
  std::optional<Owner> owner_;
};

}  // namespace ocs
