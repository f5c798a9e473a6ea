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
    // The raw system call changes only this thread, unlike the C library's setgroups. The id
    // changes fail unless we are root, which is harmless: the service's user owns only the
    // service's files.
    syscall(SYS_setgroups, 0, nullptr);
    setfsgid(kNobody);
    setfsuid(kNobody);
    // setfsuid reports no failure, so a second call checks the uid that the first has left.
    if (setfsuid(kNobody) == 0) throw Error("cannot stop being root");
    drop_all_capabilities();
    work();
  }).get();
} catch (const std::exception& error) {
  log::debug(error.what());
}

}  // namespace ocs
