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

// Confines the calling process, and must be a sandbox's first call. Afterwards the process can only
// compute, use the descriptors that it is sent, and map `more_bytes` more of memory. Only
// `start_threads` can start threads, which are confined too.
void enter_sandbox(
    const char* name, rlim_t more_bytes, const std::function<void()>& start_threads = [] {});

}  // namespace ocs
