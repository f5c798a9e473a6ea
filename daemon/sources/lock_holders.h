// For a thread dump, reads who holds the lock that each blocked thread waits for.
#pragma once

#include "daemon/model/thread_dump.h"
#include "daemon/sources/waiting_threads.h"

namespace ocs {

class LockHolders final : public WaitingThreads {
 public:
  using WaitingThreads::WaitingThreads;

  // Reads each lock a second time, and returns a reading of every thread. Threads are read at
  // different instants, so only holders that both readings agree on can prove a deadlock.
  [[nodiscard]] std::vector<ThreadReading> finish();

 private:
  struct Reading {
    ThreadReading thread;
    std::uint64_t switches = 0;
  };

  void on_stack_copied(const ocs_thread& thread, std::span<const ocs_thread> all) override {
    first_readings_[thread.state.header.tid] = read(thread, all);
  }
  [[nodiscard]] Reading read(const ocs_thread& thread, std::span<const ocs_thread> all) const;
  [[nodiscard]] std::optional<LockHolder> read_mutex(const ocs_thread& waiter,
                                                     std::span<const ocs_thread> all) const;

  std::map<Pid, Reading> first_readings_;
};

}  // namespace ocs
