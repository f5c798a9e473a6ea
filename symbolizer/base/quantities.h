// Numbers and times as people read and type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "symbolizer/base/time.h"

namespace ocs {

// It never rounds a share to 0% or 100%.
[[nodiscard]] std::string percent(double share);
[[nodiscard]] std::string show_bytes(double bytes);
[[nodiscard]] std::string show_milliseconds(double milliseconds);
// Formats nanoseconds since 1970 in the local time zone.
[[nodiscard]] std::string show_moment(std::uint64_t unix_ns);

// Reads 90, 90s, 1.5m, 1h30m, "2 days" or 250ms. A bare number is seconds.
[[nodiscard]] std::optional<Time> parse_duration(std::string_view text);
// Reads a duration before `unix_now`, "now", the last 14:05, or an ISO date, time and zone.
[[nodiscard]] std::optional<std::uint64_t> parse_moment(std::string_view text,
                                                        std::uint64_t unix_now);
// Reads 500MB, "1.5 GiB" or 4096.
[[nodiscard]] std::optional<std::uint64_t> parse_size(std::string_view text);

}  // namespace ocs
