// What a client may ask of the service. It holds no path.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/linux/proc.h"
#include "daemon/model/settings.h"

namespace ocs {

constexpr const char* kDefaultSocket = "/run/ocsampled/socket";
constexpr std::size_t kMaxRequestBytes = 4096;

// A place in the history: a bucket's id, and the time of the latest sample up to there. The time
// still tells what is new after the history has been replaced, and its ids have started again.
struct Cursor {
  static constexpr std::uint64_t kNoBucket = 9e15;

  std::uint64_t bucket = kNoBucket;
  std::uint64_t time_ms = 0;

  bool operator==(const Cursor&) const = default;
};

struct Request {
  enum class Type { kStatus, kExport, kRecord, kHeap } type = Type::kStatus;
  std::vector<Pid> pids{};
  // An export has a range, in nanoseconds since 1970, and the programs of `settings`.
  std::uint64_t since = 0;
  std::uint64_t until = kForever;
  // Or it is of one page: the next buckets that were stored after a place, up to `last_bucket`.
  std::optional<Cursor> after{};
  std::uint64_t last_bucket = Cursor::kNoBucket;
  // A recording has one of `pids`, `child` and `settings.all`.
  Pid child = 0;
  Pid client = 0;  // The client states its own id, which shows whether it is in our PID namespace.
  bool pause = false;  // A snapshot of a heap has this, `client`, and one of `pids`.
  Settings settings{};
};

[[nodiscard]] nlohmann::json encode_request(const Request& request);
// Throws unless it is well formed and within the service's limits.
[[nodiscard]] Request parse_request(std::string_view line);

}  // namespace ocs
