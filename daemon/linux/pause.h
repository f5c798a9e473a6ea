// Stops all the threads of a process with ptrace. The kernel resumes them if ocsampled dies.
#pragma once

#include <csignal>
#include <map>

#include "bpf/abi/records.h"
#include "daemon/model/code_mapping.h"

namespace ocs {

class Pause {
 public:
  struct Thread {
    ocs_registers registers{};
    bool was_blocked = false;  // The thread was waiting in a system call.
    int signal = 0;            // A signal that the stop intercepted, to be delivered on detaching.
  };

  // Stops the process's threads. Throws if ptrace is refused, or if a thread does not stop.
  explicit Pause(Pid pid);
  ~Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

  [[nodiscard]] const std::map<Pid, Thread>& threads() const { return threads_; }

 private:
  Pause();
  void wait_for(Pid thread);

  std::map<Pid, Thread> threads_;
  sigset_t signal_mask_{};
};

}  // namespace ocs
