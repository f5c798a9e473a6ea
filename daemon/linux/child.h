// Runs the command to profile. It is forked at once, so that it inherits nothing of ours, and waits
// until sampling has begun. It shares our terminal and process group, and can outlive us.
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
  // Throws if there is no such command. If standard output is ours, the command has standard error
  // for it.
  Child(const std::vector<std::string>& arguments, std::optional<Owner> user,
        const sigset_t& signal_mask, bool output_is_ours);

  [[nodiscard]] Pid pid() const { return pid_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  // Throws if the command cannot be run.
  void release();
  // Returns its exit status, as a shell gives it.
  [[nodiscard]] int wait() const;

 private:
  std::string path_;
  Pid pid_ = 0;
  Fd socket_;  // It carries the signal to start one way, and a failed exec's errno the other.
};

}  // namespace ocs
