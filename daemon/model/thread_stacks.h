// Makes sense of a thread dump: what each thread is for, who holds its lock, and which deadlock.
#pragma once

#include "daemon/model/thread_dump.h"

namespace ocs {

struct ThreadStack {
  Pid tid;
  std::string name;
  std::optional<std::uint32_t> domain{};
  std::optional<Category> wait{};
  std::vector<FrameId> frames{};  // `frames` runs from the root to the leaf.
  // With a `holder`, `lock` is "the mutex", "the channel" or "the runtime lock".
  std::optional<LockHolder> holder{};
  const char* lock = "";

  [[nodiscard]] const char* state() const {
    return !wait                          ? "running"
           : wait == Category::kNoFreeCpu ? "runnable"
           : wait == Category::kStopped   ? "stopped"
                                          : "blocked";
  }
};

// Returns the threads of the process `pid`, from the profile that was built of a dump's batch.
[[nodiscard]] std::vector<ThreadStack> threads_of(const Profile& profile, Pid pid,
                                                  std::span<const ThreadReading> readings);

// Returns each cycle of threads that are confirmed to wait for a lock that the next one holds.
[[nodiscard]] std::vector<std::vector<const ThreadStack*>> find_deadlocks(
    std::span<const ThreadStack> threads);

}  // namespace ocs
