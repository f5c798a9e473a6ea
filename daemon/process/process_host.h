// The part of the Host interface that Processes uses. Unit tests replace it with a scripted fake.
#pragma once

#include <optional>
#include <vector>

#include "bpf/abi/tables.h"
#include "daemon/model/code_mapping.h"
#include "symbolizer/base/time.h"

namespace ocs {

// One of perf's side-band records.
struct ProcessEvent {
  enum Kind { kFork, kExec, kMap } kind;
  Time time = 0;
  Pid pid = 0;
  Pid parent = 0;         // Only a fork has a parent.
  std::string name{};     // Only an exec has a name, which is the process's new `comm`.
  CodeMapping mapping{};  // Only a new executable mapping has `mapping`.
};

struct ProcessEvents {
  std::vector<ProcessEvent> events;  // The events are in time order.
  Time complete_to = 0;              // Every event before `complete_to` has now been delivered.
  // If a perf buffer overflowed, events from `lost_from` on are missing.
  Time lost_from = kForever;
  std::uint64_t throttles = 0;  // How often the kernel has throttled a timer since the last read.
};

struct ProcessInfo {
  std::vector<CodeMapping> mappings;  // A process that has gone has no mappings.
  std::string name;
  std::string arguments;  // Every argument ends with a zero byte, as in /proc/PID/cmdline.
};

class ProcessHost {
 public:
  virtual ~ProcessHost() = default;

  // Returns CLOCK_MONOTONIC, which is the clock of the kernel's records.
  [[nodiscard]] virtual Time now() = 0;
  [[nodiscard]] virtual std::vector<Pid> all_processes() = 0;
  [[nodiscard]] virtual ProcessInfo describe(Pid pid) = 0;
  [[nodiscard]] virtual bool exists(Pid pid) = 0;
  // Returns the user who may see the process, which is root if it is set-uid or not dumpable.
  [[nodiscard]] virtual std::optional<std::uint32_t> owner(Pid pid) = 0;
  // Returns the real user id of the process, which its program cannot hide.
  [[nodiscard]] virtual std::optional<std::uint32_t> real_user(Pid pid) = 0;

  // Adds a process to the set that the BPF programs sample.
  virtual void follow(Pid pid, bool awaits_exec) = 0;
  // Stops sampling a process, unless its pid was reused by one that began after `ended`.
  virtual void forget(Pid pid, Time ended) = 0;
  // Tells the BPF programs where a process's list of mappings is.
  virtual void publish(Pid pid, const ocs_space& space) = 0;
};

}  // namespace ocs
