// Runs the command to profile. The child is forked early, so that it inherits none of the
// profiler's state, and execs once sampling has begun. It shares our terminal and process group,
// and can outlive us.
#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "daemon/linux/proc.h"
#include "symbolizer/base/fd.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

class Child {
 public:
  // Forks the child, or throws if the command is not found. With `output_is_ours`, the command's
  // standard output is redirected to standard error.
  Child(const std::vector<std::string>& arguments, std::optional<UserIds> user,
        const sigset_t& signal_mask, bool output_is_ours);

  [[nodiscard]] Pid pid() const { return pid_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  // Lets the child exec the command, and throws if the exec fails.
  void release();
  // Waits for the command, and returns its exit status, or 128 plus the signal that killed it.
  [[nodiscard]] int wait() const;

 private:
  std::string path_;
  Pid pid_ = 0;
  Fd socket_;  // The socket tells the child to exec, and brings back the errno of a failed exec.
};

}  // namespace ocs
