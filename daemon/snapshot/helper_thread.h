// A second thread for the analyser. A held process leaves a CPU free, and two threads copy its
// memory nearly twice as fast as one.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

namespace ocs {

// A sandbox cannot start threads, so this one starts before the seccomp filter, and never ends.
class HelperThread {
 public:
  HelperThread() {
    std::thread([this] {
      for (;; take_jobs()) {
        set_busy(false);
        await_busy(true);
      }
    }).detach();
    await_busy(false);
  }

  // Calls `job` on each number below `count`, from both threads. `job` must not throw.
  void share(std::size_t count, std::function<void(std::size_t)> job) {
    job_ = std::move(job);
    count_ = count;
    next_ = 0;
    set_busy(true);
    take_jobs();
    await_busy(false);
  }

 private:
  void take_jobs() {
    for (std::size_t index = next_++; index < count_; index = next_++) job_(index);
  }
  void set_busy(bool busy) {
    const std::lock_guard lock(mutex_);
    is_busy_ = busy;
    changed_.notify_all();
  }
  void await_busy(bool busy) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_busy_ == busy; });
  }

  std::function<void(std::size_t)> job_;
  std::size_t count_ = 0;
  std::atomic<std::size_t> next_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_busy_ = true;
};

}  // namespace ocs
