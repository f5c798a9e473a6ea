#pragma once

#include <optional>

#include "symbolizer/formats/output_file.h"

namespace ocs {

// The user who ran us through sudo, if someone other than root did.
[[nodiscard]] std::optional<Owner> sudo_invoker();

// Takes on the user's ids, groups and home for good. Returns false, with errno set, if it cannot.
[[nodiscard]] bool become(Owner user);

// Under sudo, does that for the user who ran it.
void become_invoker();

[[nodiscard]] std::string home_directory();

}  // namespace ocs
