#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "daemon/system/proc.h"
#include "symbolizer/base/fd.h"
#include "symbolizer/formats/output_file.h"

namespace ocs {

// A descriptor that becomes readable when the process has exited. Empty if there is no such
// process.
[[nodiscard]] Fd watch_exit(Pid pid);

// The command to profile: forked at once, so that it inherits nothing of ours, but held back until
// sampling has begun. It shares our terminal and process group, and does not need us to live.
class Child {
 public:
  // Throws if there is no such command.
  Child(const std::vector<std::string>& arguments, std::optional<Owner> user,
        const sigset_t& signal_mask);

  [[nodiscard]] Pid pid() const { return pid_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  // Throws if the command cannot be run.
  void release();
  // Its exit status, as a shell gives it.
  [[nodiscard]] int wait() const;

 private:
  std::string path_;
  Pid pid_ = 0;
  Fd socket_;  // Carries the word to start one way, and the errno of a failed exec the other.
};

}  // namespace ocs
