// Formats and parses percentages, sizes, durations and dates for people.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "symbolizer/base/time.h"

namespace ocs {

// Formats a fraction as a percentage, and never rounds it to exactly 0% or 100%.
[[nodiscard]] std::string percent(double share);
[[nodiscard]] std::string show_bytes(double bytes);
[[nodiscard]] inline std::string show_size(std::uint64_t bytes) {
  return show_bytes(static_cast<double>(bytes));
}
[[nodiscard]] std::string show_milliseconds(double milliseconds);
// Formats nanoseconds since 1970 in the local time zone.
[[nodiscard]] std::string show_moment(std::uint64_t unix_ns);

// Parses a duration: 90, 90s, 1.5m, 1h30m, "2 days" or 250ms. A bare number is seconds.
[[nodiscard]] std::optional<Time> parse_duration(std::string_view text);
// Parses a point in time into nanoseconds since 1970: a duration before `unix_now`, "now", a time
// of day such as 14:05 (the most recent one), or an ISO date, time and zone.
[[nodiscard]] std::optional<std::uint64_t> parse_moment(std::string_view text,
                                                        std::uint64_t unix_now);
// Parses a size in bytes: 500MB, "1.5 GiB" or 4096.
[[nodiscard]] std::optional<std::uint64_t> parse_size(std::string_view text);

}  // namespace ocs
