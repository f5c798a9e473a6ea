#include "daemon/access/unprivileged.h"

#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <future>

#include "daemon/linux/capabilities.h"
#include "daemon/linux/sudo_user.h"
#include "daemon/log/log.h"

namespace ocs {

void run_unprivileged(const std::function<void()>& work) try {
  std::async(std::launch::async, [&] {
    // Only root can change its ids, and the service's own user has no files but the service's. The
    // C library's setgroups would change every thread.
    syscall(SYS_setgroups, 0, nullptr);
    setfsgid(kNobody);
    setfsuid(kNobody);
    // setfsuid reports no failure, and only returns the id that it found.
    if (setfsuid(kNobody) == 0) throw Error("cannot stop being root");
    drop_all_capabilities();
    work();
  }).get();
} catch (const std::exception& error) {
  log::debug(error.what());
}

}  // namespace ocs
