// Sends profiles to the /ingest endpoint of a Pyroscope server, within its default limits.
#pragma once

#include <map>

#include "cli/sharing/http.h"
#include "symbolizer/base/error.h"
#include "symbolizer/base/time.h"
#include "symbolizer/model/profile.h"

namespace ocs {

// A gzipped pprof profile with as many of one program's samples as fit in one request.
struct PprofPart {
  std::string program;
  std::size_t index;  // The part's number among those of its program, from 0.
  std::string gzipped;
  std::size_t plain_bytes;  // The uncompressed size, which Pyroscope's rate limit counts.
};

// Splits a profile into requests for Pyroscope, always in the same way. Of a program's profiles
// that start in the same millisecond the server keeps only one, so each part starts `index`
// milliseconds late.
[[nodiscard]] std::vector<PprofPart> split_for_pyroscope(Profile profile);

struct Pyroscope {
  // Pyroscope allows 30 labels. It adds four of its own, and we add `host` and `program`.
  static constexpr std::size_t kMaxLabels = 24;
  // We send at most half of Pyroscope's default ingestion rate for a tenant.
  static constexpr std::uint64_t kPlainBytesPerSecond = 2 << 20;

  struct Failure {
    enum class Kind : std::uint8_t { kTemporary, kOfSettings, kOfProfile } kind;
    Error error;
    Time retry_after = 0;
  };

  // Returns whether Pyroscope would parse the label NAME=VALUE as it was meant.
  [[nodiscard]] static bool is_valid_label(std::string_view name, std::string_view value);

  // Sends one part to Pyroscope. `start` and `end` are Unix times in nanoseconds. The files of
  // credentials are read again each time, as they may be replaced while we run.
  [[nodiscard]] std::optional<Failure> send(const PprofPart& part, Time start, Time end) const;
  // Returns an /ingest request with no query or body. Throws if the credentials cannot be read.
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
