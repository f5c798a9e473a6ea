// Refers to one process by a pidfd, so that a reused process id cannot be mistaken for it.
#pragma once

#include <poll.h>
#include <sys/syscall.h>

#include "daemon/model/code_mapping.h"
#include "symbolizer/base/fd.h"

namespace ocs {

class ProcessHandle {
 public:
  explicit ProcessHandle(Pid pid)
      : pid_(pid), fd_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {}

  // A handle is empty if no process had the id when it was made.
  explicit operator bool() const { return static_cast<bool>(fd_); }
  [[nodiscard]] Pid pid() const { return pid_; }
  // Returns a descriptor that becomes readable when the process exits.
  [[nodiscard]] int fd() const { return fd_.get(); }

  // While has_exited() is false, the pid has not been reused, so all reads of /proc/PID so far were
  // of this process.
  [[nodiscard]] bool has_exited() const {
    pollfd watched{fd(), POLLIN, 0};
    return !fd_ || poll(&watched, 1, 0) > 0;
  }

 private:
  Pid pid_;
  Fd fd_;
};

}  // namespace ocs
