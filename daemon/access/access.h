// Access is the one holder of a caller's rights. It decides which processes the caller may read,
// and with whose privileges files are opened on the caller's behalf.
#pragma once

#include <functional>

#include "daemon/linux/process_handle.h"
#include "daemon/model/settings.h"

namespace ocs {

class Access {
 public:
  // Returns the Access of a process that serves nobody else, where the kernel's checks are enough.
  [[nodiscard]] static Access of_self() { return {}; }
  // Returns the Access of the service's sampler, which works for every user at once.
  [[nodiscard]] static Access of_all_users();
  // Returns the Access of a Unix socket's peer, from the ids that the peer had when it connected.
  [[nodiscard]] static Access of_peer(int socket);

  [[nodiscard]] const Audience& audience() const { return audience_; }
  // Returns the peer's uid, or 0 for an Access from of_self() or of_all_users().
  [[nodiscard]] std::uint32_t user() const { return audience_.only_owner.value_or(0); }

  // Throws unless the peer is in our PID namespace. `claimed` is the pid that the peer says it has.
  void require_same_pid_namespace(Pid claimed) const;
  // Throws unless the caller may sample the process. This check only gives a clear error, as the
  // BPF programs check the owner again at every sample.
  void require_own(const ProcessHandle& process) const;
  // Throws unless the caller could attach a debugger to the process, and it is still alive.
  void require_debuggable(const ProcessHandle& process) const;

  // Opens the file that was mapped at `time`. Returns an empty Fd, with errno set, if it cannot.
  [[nodiscard]] Fd open_mapping(const CodeMapping& mapping, Time time) const;
  // Runs `open`, which opens paths that a user controls. In the service, `open` runs unprivileged.
  void open_paths(const std::function<void()>& open) const;

 private:
  Access() = default;

  Audience audience_;
  Pid peer_pid_ = 0;
  std::uint32_t peer_group_ = 0;
};

}  // namespace ocs
