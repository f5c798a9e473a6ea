// Finds the user who ran sudo, and returns to that user.
#pragma once

#include <optional>

#include "symbolizer/io/output_file.h"

namespace ocs {

constexpr std::uint32_t kNobody = 65534;

// Returns nothing unless a user other than root ran us through sudo.
[[nodiscard]] std::optional<Owner> sudo_user();

// Takes on the user's ids, groups and home for good. Returns false, with errno set, if it cannot.
[[nodiscard]] bool become(Owner user);

// Does that for the sudo user, if there is one.
void become_sudo_user();

[[nodiscard]] std::string home_directory();

}  // namespace ocs
