// The thread that makes all the ptrace calls for some tracees. ptrace can detach only from a
// stopped thread, but the tracer's exit detaches from all without a stop.
#pragma once

#include <condition_variable>
#include <future>
#include <thread>

#include "daemon/snapshot/tracees.h"

namespace ocs {

// Destroying a PtraceThread lets its tracees go.
class PtraceThread {
 public:
  // Runs `work` on the tracer thread and waits for it. Throws what `work` throws.
  void run(const std::function<void(Tracees&)>& work) {
    std::future<void> done;
    {
      const std::lock_guard lock(mutex_);
      next_ = Task(work);
      done = next_.get_future();
    }
    has_work_.notify_one();
    done.get();
  }

 private:
  using Task = std::packaged_task<void(Tracees&)>;

  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_work_.wait(lock, stop, [&] { return next_.valid(); }))
      std::exchange(next_, {})(tracees_);
  }

  Tracees tracees_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  Task next_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace ocs
