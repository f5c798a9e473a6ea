// Describes what --mine takes for the program, and the callers that tail calls hide.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "symbolizer/analysis/tail_calls.h"

namespace ocs {

// Returns two lines that name the program's modules and its libraries.
[[nodiscard]] std::vector<std::string> show_own_code(const Profile& profile, const OwnCode& own);
[[nodiscard]] nlohmann::json json_of_own_code(const Profile& profile, const OwnCode& own);

// Returns whether a missing caller is a large enough part of its row and of the whole to mention.
[[nodiscard]] bool is_notable(const MissingCaller& missing, std::uint64_t row, std::uint64_t whole);
// Returns a remark that starts with the missing caller's share of `whole`.
[[nodiscard]] std::string show_missing_caller(const MissingCaller& missing, std::uint64_t whole);
[[nodiscard]] nlohmann::json json_of_missing_caller(const MissingCaller& missing);

}  // namespace ocs
