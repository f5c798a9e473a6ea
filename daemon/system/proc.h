// What /proc and /sys say. A process that is gone has no mappings, no name and no children.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ocs {

using Pid = std::uint32_t;

// A range of executable memory, as the kernel describes it.
struct CodeMapping {
  Pid thread = 0;  // One through which /proc shows it: the main thread may have exited.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;  // 0 if it is no file.
  std::string path{};

  [[nodiscard]] std::string_view path_before_deletion() const {
    constexpr std::string_view kMark = " (deleted)";
    return std::string_view(path).substr(0,
                                         path.size() - (path.ends_with(kMark) ? kMark.size() : 0));
  }
};

namespace proc {

[[nodiscard]] std::string read_file(const std::string& path);
[[nodiscard]] std::string read(Pid pid, std::string_view name);
// The value of a "Key: value" line.
[[nodiscard]] std::string field(std::string_view text, std::string_view key);

[[nodiscard]] bool exists(Pid pid);
// It exists, and some thread of it has not exited.
[[nodiscard]] bool is_running(Pid pid);
[[nodiscard]] std::string name(Pid pid);
// Its user, or root if it is set-uid or not dumpable.
[[nodiscard]] std::optional<std::uint32_t> owner(Pid pid);
[[nodiscard]] std::uint64_t peak_rss_bytes(Pid pid);
// The program's own mapping comes first.
[[nodiscard]] std::vector<CodeMapping> code_mappings(Pid pid);
[[nodiscard]] std::vector<Pid> all_processes();
[[nodiscard]] std::vector<Pid> threads(Pid pid);
// From parent to child.
[[nodiscard]] std::multimap<Pid, Pid> process_tree();
[[nodiscard]] std::vector<int> online_cpus();

// A shell command, from arguments that each end with a zero byte.
[[nodiscard]] std::string command_line(std::string_view arguments);

}  // namespace proc
}  // namespace ocs
