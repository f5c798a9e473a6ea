// Finds the files that may hold a stripped file's symbols and lines, in the places where gdb looks.
#pragma once

#include <map>

#include "daemon/model/settings.h"
#include "daemon/process/code_file.h"

namespace ocs {

// Holds each distinct root directory open while some file needs it, as its process may exit first.
class RootDirectories {
 public:
  // Returns null if the thread has gone.
  [[nodiscard]] std::shared_ptr<const Fd> of(Pid thread);

 private:
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<const Fd>> by_mount_and_inode_;
};

class DebugFileSearch {
 public:
  // The file must have been loaded.
  DebugFileSearch(const CodeFile& file, const Settings& settings);

  // Returns the first few that exist. Only the parser can tell which of them is the right one.
  // The service gets only those that any user could open.
  [[nodiscard]] std::vector<Fd> open() const;

 private:
  [[nodiscard]] std::vector<Fd> open_candidates() const;
  [[nodiscard]] std::string directory_in_root() const;
  [[nodiscard]] Fd find_in_root(const std::string& path) const;

  std::string path_;
  std::string build_id_;
  std::string link_;
  std::shared_ptr<const Fd> root_;
  std::vector<std::string> directories_;
  std::uint32_t owner_;
  bool serves_others_;
};

}  // namespace ocs
