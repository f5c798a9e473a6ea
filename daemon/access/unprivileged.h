// Lets the service open a user's files with no more rights than any user has, so that the kernel
// checks every directory and link on the way.
#pragma once

#include <functional>

namespace ocs {

// Runs `work` on a new thread that has no capabilities and is not root. Other threads keep their
// rights. If the privileges cannot be dropped, `work` is not run.
void run_unprivileged(const std::function<void()>& work);

}  // namespace ocs
