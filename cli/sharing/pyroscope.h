// Sends profiles to the /ingest endpoint of a Pyroscope server, within its default limits.
#pragma once

#include <map>

#include "cli/sharing/http.h"
#include "symbolizer/base/error.h"
#include "symbolizer/base/time.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// One request's worth of one program's samples.
struct PprofPart {
  std::string program;
  std::size_t index;  // It counts the parts of that program.
  std::string gzipped;
  std::size_t plain_bytes;  // The server's rate limit counts these.
};

// The same profile always gives the same parts. Of a program's profiles that start in the same
// millisecond the server keeps only one, so each part starts `index` milliseconds late.
[[nodiscard]] std::vector<PprofPart> split_for_pyroscope(Profile profile);

struct Pyroscope {
  // The server allows 30 labels. It adds four of its own, and we add host and program.
  static constexpr std::size_t kMaxLabels = 24;
  // This is half of what the server takes from a tenant.
  static constexpr std::uint64_t kPlainBytesPerSecond = 2 << 20;

  struct Failure {
    enum class Kind : std::uint8_t { kTemporary, kOfSettings, kOfProfile } kind;
    Error error;
    Time retry_after = 0;
  };

  // Whether the server would read NAME=VALUE as it was meant.
  [[nodiscard]] static bool is_valid_label(std::string_view name, std::string_view value);

  // The times are nanoseconds since 1970. It reads the files of credentials anew, as they may be
  // replaced while we run.
  [[nodiscard]] std::optional<Failure> send(const PprofPart& part, Time start, Time end) const;
  // Returns all of a request but its path and body. It throws if the credentials cannot be read.
  [[nodiscard]] HttpRequest prepare_request() const;

  std::string url;
  std::map<std::string, std::string> labels;
  std::string tenant;
  std::string basic_auth_file;
  std::string bearer_token_file;
  std::string ca_file;
  double timeout_seconds = 30;
};

}  // namespace ocs
