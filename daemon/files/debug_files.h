// Finds the files that may hold a stripped file's symbols and lines, in the places where gdb looks.
#pragma once

#include <memory>

#include "daemon/access/access.h"

namespace ocs {

// What is known of a stripped file that helps to find its debug file.
struct StrippedFile {
  std::string path;
  std::uint32_t owner = 0;
  std::string build_id{};
  std::string debug_link{};
  std::shared_ptr<const Fd> root{};  // The root directory of a process that mapped the file.
};

class DebugFileSearch {
 public:
  DebugFileSearch(StrippedFile file, std::vector<std::string> directories, const Access& access);

  // Opens the first few candidate debug files, among which the parser finds the matching one. The
  // service opens only those that any user could.
  [[nodiscard]] std::vector<Fd> open() const;

 private:
  [[nodiscard]] std::vector<Fd> open_candidates() const;
  [[nodiscard]] std::string directory_in_root() const;
  [[nodiscard]] Fd find_in_root(const std::string& path) const;

  StrippedFile file_;
  std::vector<std::string> directories_;
  Access access_;
};

}  // namespace ocs
