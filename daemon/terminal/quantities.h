// Numbers and times as people read and type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/system/clock.h"

namespace ocs {

// Never rounds a share to all or to nothing.
[[nodiscard]] std::string percent(double share);
[[nodiscard]] std::string show_bytes(double bytes);
[[nodiscard]] std::string show_milliseconds(double milliseconds);
// From nanoseconds since 1970, in the local time zone.
[[nodiscard]] std::string show_moment(std::uint64_t unix_ns);

// 90, 90s, 1.5m, 1h30m, "2 days", 250ms. A bare number is seconds.
[[nodiscard]] std::optional<Time> parse_duration(std::string_view text);
// A duration before `unix_now`, "now", 14:05 (the last one), or an ISO date with or without a time
// and a zone.
[[nodiscard]] std::optional<std::uint64_t> parse_moment(std::string_view text,
                                                        std::uint64_t unix_now);
// 500MB, "1.5 GiB", 4096.
[[nodiscard]] std::optional<std::uint64_t> parse_size(std::string_view text);

}  // namespace ocs
