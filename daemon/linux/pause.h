// Stops all the threads of a process, as a debugger does. The kernel lets them go on if we die.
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
    bool was_blocked = false;  // It was waiting in a system call.
    int signal = 0;            // It was about to take this signal, which it must still get.
  };

  // Throws if the process cannot be traced, or does not stop.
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
