// Types for a process's executable mappings, and for the identity of the mapped files.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace ocs {

using Pid = std::uint32_t;

// A range of executable memory, as the kernel describes it.
struct CodeMapping {
  Pid thread = 0;  // /proc shows the mapping under this thread, as the main thread may have exited.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;  // The inode is 0 for anonymous memory.
  std::string path{};

  [[nodiscard]] std::string_view path_before_deletion() const {
    constexpr std::string_view kMark = " (deleted)";
    return std::string_view(path).substr(0,
                                         path.size() - (path.ends_with(kMark) ? kMark.size() : 0));
  }
};

// The users who can write a file. Files with different Writers share no parser and no cache entry.
struct Writers {
  std::uint32_t owner = 0;
  bool others = false;

  auto operator<=>(const Writers&) const = default;
};

// Identifies one version of a file, so that a rewritten file is noticed.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::uint64_t modified = 0;
  Writers writers{};
  std::uint64_t changed = 0;  // The ctime also changes when the file is renamed or deleted.
  std::uint64_t created = 0;  // `created` is 0 if the file system does not keep it.

  [[nodiscard]] bool has_content_of(const FileStamp& other) const {
    return device == other.device && inode == other.inode && size == other.size &&
           modified == other.modified;
  }
};

}  // namespace ocs
