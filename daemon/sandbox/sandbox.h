// A process of ours that has no privileges, and does the work that takes untrusted input.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "daemon/linux/channel.h"

namespace ocs {

// It is started by an exec, so that it has none of our memory, and is killed with its owner.
class Sandbox {
 public:
  // `word` is the argument that makes the executable such a process. Its socket is standard input.
  explicit Sandbox(const char* word);
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }

  Channel channel{Fd()};

 private:
  pid_t pid_ = 0;
};

// The new process calls this first. Afterwards it can only compute, use the descriptors that it is
// sent, and map `more_bytes` of memory.
void enter_sandbox(const char* name, rlim_t more_bytes);

}  // namespace ocs
