// Reads /proc and /sys. A process that has gone has no mappings, no name and no children.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/model/code_mapping.h"

namespace ocs {

namespace proc {

[[nodiscard]] std::string read_file(const std::string& path);
[[nodiscard]] std::string read(Pid pid, std::string_view name);
// Returns the value of a "Key: value" line.
[[nodiscard]] std::string field(std::string_view text, std::string_view key);

[[nodiscard]] bool exists(Pid pid);
// Whether some thread of the process has not exited.
[[nodiscard]] bool is_running(Pid pid);
[[nodiscard]] std::string name(Pid pid);
// Returns the uid of a process, or root's if the process is set-uid or not dumpable.
[[nodiscard]] std::optional<std::uint32_t> owner(Pid pid);
[[nodiscard]] std::optional<std::uint32_t> real_user(Pid pid);
// Returns a size from the process's status, such as "VmRSS".
[[nodiscard]] std::uint64_t status_bytes(Pid pid, std::string_view key);
// Returns the resident memory of a process that no file backs. Cheaper than status_bytes.
[[nodiscard]] std::uint64_t private_resident_bytes(Pid pid);
[[nodiscard]] Pid process_of(Pid thread);
// Whether a thread has not exited. The main thread stays in /proc until all the others have.
[[nodiscard]] bool has_memory(Pid thread);
// Returns a thread of the process that has not exited, or else `pid`.
[[nodiscard]] Pid live_thread(Pid pid);
// Returns how often a thread has given up its CPU to wait.
[[nodiscard]] std::uint64_t sleeps(Pid thread);
struct BlockedCall {
  long number = 0;
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t stack_pointer = 0;
  std::uint64_t pc = 0;
};
// Returns the system call that a thread waits in, if it does.
[[nodiscard]] std::optional<BlockedCall> blocked_call(Pid thread);
// Whether a thread of the process waits in an exec, as it does for the other threads to end.
[[nodiscard]] bool is_in_exec(Pid pid);
struct AnyMapping : CodeMapping {
  std::string permissions{};  // The permissions as /proc/PID/maps shows them, such as "rw-p".
};
[[nodiscard]] std::vector<AnyMapping> mappings(Pid pid);
// Returns a process's executable mappings, with those of its main program first.
[[nodiscard]] std::vector<CodeMapping> code_mappings(Pid pid);
[[nodiscard]] std::vector<Pid> all_processes();
[[nodiscard]] std::vector<Pid> threads(Pid pid);
// Returns a map from the pid of each parent process to those of its children.
[[nodiscard]] std::multimap<Pid, Pid> process_tree();
[[nodiscard]] std::vector<int> online_cpus();
[[nodiscard]] std::uint64_t machine_available_bytes();
// Returns how much more memory we can take, within the machine's and our control groups' limits.
[[nodiscard]] std::uint64_t available_bytes();

}  // namespace proc
}  // namespace ocs
