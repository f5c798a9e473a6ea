// What a client may ask of the service. It holds no path.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/capture/settings.h"
#include "daemon/system/proc.h"

namespace ocs {

constexpr const char* kDefaultSocket = "/run/ocsampled/socket";
constexpr std::size_t kMaxRequestBytes = 4096;

struct Request {
  enum class Type { kStatus, kExport, kRecord } type = Type::kStatus;
  std::vector<Pid> pids{};
  // kExport, in nanoseconds since 1970. Its programs are those of `settings`.
  std::uint64_t since = 0;
  std::uint64_t until = kForever;
  // kRecord, which has one of `pids`, `child` and `settings.all`.
  Pid child = 0;
  Pid client = 0;  // By its own account, which shows whether its ids are ours.
  Settings settings{};
};

[[nodiscard]] nlohmann::json encode_request(const Request& request);
// Throws unless it is well formed and within the service's limits.
[[nodiscard]] Request parse_request(std::string_view line);

}  // namespace ocs
