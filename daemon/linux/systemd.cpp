#include "daemon/linux/systemd.h"

#include <systemd/sd-daemon.h>

#include <cstdlib>

#include "daemon/linux/shared_library.h"

#define OCS_SYSTEMD(name) \
  find_in_library<decltype(sd_##name)>("libsystemd.so.0", "libsystemd0", "sd_" #name)

namespace ocs {

void notify_systemd(const char* state) {
  if (std::getenv("NOTIFY_SOCKET") != nullptr) OCS_SYSTEMD(notify)(0, state);
}

Fd take_activated_socket() {
  const bool is_given = std::getenv("LISTEN_FDS") != nullptr && OCS_SYSTEMD(listen_fds)(1) == 1;
  return is_given ? Fd(SD_LISTEN_FDS_START) : Fd();
}

}  // namespace ocs
