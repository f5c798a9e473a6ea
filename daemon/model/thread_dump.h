// A thread dump: one sample of each thread, and what memory said of the locks that threads wait
// for.
#pragma once

#include "daemon/model/batch.h"

namespace ocs {

struct LockHolder {
  enum class State : std::uint8_t {
    kAlive,
    kEnded,
    kEndedInNamespace,  // Only the id in the process's own PID namespace is known.
  };

  Pid tid = 0;
  State state = State::kAlive;
  // A second reading found the same holder, and the waiting thread has not run since the first.
  bool is_confirmed = false;

  bool operator==(const LockHolder&) const = default;
};

// A ThreadReading is made before stacks have names. So it has the holder of each lock that the
// thread might wait for, and the functions on its stack decide which applies.
struct ThreadReading {
  Pid tid = 0;
  std::optional<std::uint32_t> domain{};  // The Domain.id of a thread of OCaml 5.
  bool is_on_domain_lock = false;         // The thread waits on one of its domain's private locks.
  bool is_awake = false;              // The thread was running or runnable at the second reading.
  std::optional<LockHolder> mutex{};  // The thread's futex has the layout of a locked mutex.
  std::optional<LockHolder> runtime_lock{};  // The thread of its domain that last ran OCaml code.
};

struct ThreadDump {
  Batch batch;
  std::vector<ThreadReading> readings;
};

}  // namespace ocs
