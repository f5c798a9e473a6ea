// Warns of mapped files whose stacks will be incomplete or will lack inlined frames.
#pragma once

#include <set>

#include "daemon/process/code_file.h"

namespace ocs {

// A build can run thousands of files with the same fault, so most faults are reported only once.
class FileWarnings {
 public:
  // Warns if a loaded file is from a compiler whose frame tables cannot be used.
  void check_compiler(const CodeFile& file, const UnwindInfo& info);
  void out_of_descriptors();
  void pool_is_full(const CodeFile& file);
  static void cannot_use(const CodeFile& file, const std::string& cause);

 private:
  void warn_once(const std::string& message, const std::string& hint);

  std::set<std::string> given_hints_;
};

}  // namespace ocs
