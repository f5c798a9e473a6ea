// What a client may ask of the service. A request holds no path, so the service opens no file that
// a client names.
#pragma once

#include <variant>

#include "daemon/model/heap_snapshot.h"
#include "daemon/model/settings.h"

namespace ocs {

constexpr const char* kDefaultSocket = "/run/ocsampled/socket";
constexpr std::size_t kMaxRequestBytes = 4096;

// A position in the history: a bucket's id, and the time of the latest sample up to that bucket.
// The time still identifies new buckets if the database is replaced and its ids start again.
struct Cursor {
  static constexpr std::uint64_t kNoBucket = 9e15;

  std::uint64_t bucket = kNoBucket;
  std::uint64_t time_ms = 0;

  bool operator==(const Cursor&) const = default;
};

struct StatusRequest {};

// Asks for a range of the history, in nanoseconds since 1970.
struct ExportRequest {
  Time since = 0;
  Time until = kForever;
  std::vector<Pid> pids{};
  std::vector<std::string> programs{};
};

// Asks for the next buckets that were stored after a place in the history, up to `last_bucket`.
struct PageRequest {
  Cursor after{};
  std::uint64_t last_bucket = Cursor::kNoBucket;
};

struct RecordRequest {
  // The pid that the client says it has, which shows whether it is in our PID namespace.
  Pid client = 0;
  Target target{};
  Settings settings{};
  bool is_thread_dump = false;
};

struct HeapRequest {
  Pid client = 0;
  Pid pid = 0;
  bool pause = false;
  // With a `moment`, `pid` is a child that has yet to exec the command to follow.
  std::optional<SnapshotMoment> moment{};
};

// Asks for a process's pending promises and suspended fibers.
struct TasksRequest {
  Pid client = 0;
  Pid pid = 0;
  bool pause = false;
};

using Request = std::variant<StatusRequest, ExportRequest, PageRequest, RecordRequest, HeapRequest,
                             TasksRequest>;

// A recording's timers interrupt every user's programs, so the service limits their cost.
constexpr std::uint32_t kMaxServedFrequency = 2000;
constexpr double kMaxServedOverhead = 25;

// Returns the request as a line of JSON.
[[nodiscard]] std::string encode_request(const Request& request);
// Throws unless the line is a well-formed request within the service's limits.
[[nodiscard]] Request parse_request(std::string_view line);

}  // namespace ocs
