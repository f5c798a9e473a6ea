// Names the threads that the runtime or a library has started, which all inherit the program's
// name.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs {

constexpr std::string_view kDomainThread = "domain";
constexpr std::string_view kBackupThread = "runtime's backup thread";
constexpr std::string_view kTickThread = "runtime's tick thread";
constexpr std::string_view kPoolWorker = "pool worker";

// Returns the role of a thread that has this function on its stack, or an empty string.
[[nodiscard]] std::string_view thread_role_of(std::string_view function);
// Returns the role of a thread with this stack, or an empty string.
[[nodiscard]] std::string_view thread_role_of(const Profile& profile, StackId stack);

}  // namespace ocs
