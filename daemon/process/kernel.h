// What passes between the kernel and the bookkeeping of processes. Tests put a script in its place.
#pragma once

#include <optional>
#include <vector>

#include "bpf/abi/tables.h"
#include "daemon/model/code_mapping.h"
#include "symbolizer/base/time.h"

namespace ocs {

struct ProcessEvent {
  enum Kind { kFork, kExec, kMap } kind;
  Time time = 0;
  Pid pid = 0;
  Pid parent = 0;         // kFork
  std::string name{};     // kExec
  CodeMapping mapping{};  // kMap
};

struct ProcessEvents {
  std::vector<ProcessEvent> events;  // They are in time order.
  Time complete_to = 0;              // Every event before this time has now been given.
  Time lost_from = kForever;         // If a buffer overflowed, some from this time on are missing.
};

class Kernel {
 public:
  struct Description {
    std::vector<CodeMapping> mappings;  // There are none if the process is gone.
    std::string name;
    std::string arguments;  // Each ends with a zero byte.
  };

  virtual ~Kernel() = default;

  [[nodiscard]] virtual Time now() const = 0;
  [[nodiscard]] virtual std::vector<Pid> all_processes() const = 0;
  [[nodiscard]] virtual Description describe(Pid pid) const = 0;
  // Returns nothing if the process is gone.
  [[nodiscard]] virtual std::optional<std::uint32_t> owner(Pid pid) const = 0;
  [[nodiscard]] virtual bool exists(Pid pid) const = 0;

  // Adds the process to those that BPF samples.
  virtual void follow(Pid pid, bool awaits_exec) = 0;
  // Removes it again, unless its id has passed to a process that began after `ended`.
  virtual void forget(Pid pid, Time ended) = 0;
  virtual void publish(Pid pid, const ocs_space& space) = 0;
};

}  // namespace ocs
