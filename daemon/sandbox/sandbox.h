// An unprivileged child process, which does the work on untrusted input.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <functional>

#include "daemon/linux/channel.h"

namespace ocs {

// A Sandbox is started by exec, so that it has none of our memory, and is killed by its destructor.
class Sandbox {
 public:
  // Runs our own executable with the argument `word`, and with a socket as its standard input.
  explicit Sandbox(const char* word);
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }

  Channel channel{Fd()};

 private:
  pid_t pid_ = 0;
};

struct SandboxLimits {
  rlim_t more_bytes;  // The process may map this much more memory.
  // The process may write to the files that it is sent, while each is under this size.
  rlim_t file_bytes = 0;
};

// Confines the calling process, and must be a sandbox's first call. Afterwards the process can only
// compute, and use the descriptors that it is sent. Only `start_threads` can start threads, which
// are confined too.
void enter_sandbox(
    const char* name, SandboxLimits limits, const std::function<void()>& start_threads = [] {});

}  // namespace ocs
