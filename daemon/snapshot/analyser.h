// Our end of the connection to an analyser.
#pragma once

#include <functional>

#include "daemon/sandbox/sandbox.h"
#include "daemon/snapshot/steps.h"
#include "daemon/snapshot/take_snapshot.h"

namespace ocs {

// A Waiter waits until a descriptor is readable, or for less. A tracer must see to its tracees
// meanwhile, so it cannot simply block.
using Waiter = std::function<void(int fd)>;

// The Waiter of a caller that traces nothing.
inline void block_on(int fd) { wait_for_input({&fd, 1}, now() + kSecond); }

class Analyser {
 public:
  explicit Analyser(const SnapshotContext& context);

  // Sends a step, which may take longer by the size of the process.
  void start(HeapStep step, std::span<const int> fds = {});
  [[nodiscard]] bool has_reply() const { return channel_.has_input(); }
  // Waits for the reply to the step that was started, and throws if the step failed.
  HeapStepReply finish(const Waiter& wait);
  HeapStepReply call(HeapStep step, const Waiter& wait, std::span<const int> fds = {}) {
    start(std::move(step), fds);
    return finish(wait);
  }
  // Waits for the end of a step that was given up, if there is one.
  void abandon_step(const Waiter& wait);
  // Turns the copy that the analyser has kept into a snapshot.
  [[nodiscard]] heap::HeapSnapshot analyse(const Waiter& wait);

  // Returns whether the analyser can take another step. Its copies are lost once it cannot.
  [[nodiscard]] bool is_ready() const { return is_ready_; }
  // Throws unless there is memory for the copy and the analysis of a process.
  void require_room(std::uint64_t private_bytes);
  [[nodiscard]] std::uint64_t available_bytes() const;

 private:
  const SnapshotContext& context_;
  std::optional<Sandbox> child_;
  Channel channel_;
  std::uint64_t private_bytes_ = 0;
  Time deadline_ = 0;
  bool is_ready_ = true;
};

}  // namespace ocs
