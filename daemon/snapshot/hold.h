// Holds the threads of a process that run OCaml code, each at a point where the heap is whole.
// Blocked threads are left alone, as a stop would make some system calls fail.
#pragma once

#include <functional>
#include <optional>

#include "daemon/snapshot/stop_events.h"
#include "daemon/snapshot/tracees.h"
#include "heap/domains.h"

namespace ocs {

struct HoldOptions {
  // For this long, threads are stopped only at safe points. Then timers stop them where they are.
  Time patience = 0;
  Time limit = kForever;  // A hold that lasts longer is given up.
  // With `may_interrupt`, a thread that no perf event can stop is interrupted as by a debugger.
  bool may_interrupt = false;
  // Unless the hold `is_for_copy`, the threads are only kept from going on, and any place will do.
  bool is_for_copy = true;
  bool has_breakpoints = true;  // Without breakpoints, only timers stop the threads.
};

// A signal that a tracee ignores still wakes it, and would cut a blocked write short for good.
// The same goes for a receive with MSG_WAITALL.
[[nodiscard]] bool is_blocked_in_transfer(Pid thread);
// Attaches to the threads of a process that are neither attached yet nor blocked in such a call.
void seize_threads(Tracees& tracees, Pid process);

// A running thread is stopped as it ends a minor collection, and one that wakes is stopped before
// it takes the runtime lock. All go on when the Hold is destroyed.
class Hold {
 public:
  using Survey = std::function<heap::OcamlThreads()>;

  Hold(Tracees& tracees, Pid process, const HoldOptions& options, heap::SafePoints points,
       heap::OcamlThreads threads);
  ~Hold();
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  // Arranges for the running threads to stop, and does not wait for that.
  void stop_threads();
  // Waits until no thread can change the heap, and returns those that are held or blocked. A long
  // wait calls `survey` to learn of new threads and domains. Throws at `deadline`.
  [[nodiscard]] std::vector<heap::ThreadState> settle(Time deadline, const Survey& survey);
  // Sees to the threads that stop, until `fd` is readable or for a moment. Throws past the limit.
  void wait(int fd);
  // Returns whether none of the lock holders among `threads`, a newer survey, has run since
  // settle().
  [[nodiscard]] bool was_still(heap::OcamlThreads threads);
  // Lets the held threads run on to other points. Returns false if no thread would run.
  bool try_again();

  // Throws if holding the threads for `more` time would exceed the limit.
  void require_time_for(Time more) const;
  // Returns how long threads have been held, over all attempts.
  [[nodiscard]] Time duration() const { return earlier_ns_ + (since_ ? now() - *since_ : 0); }
  [[nodiscard]] bool is_exiting() const { return tracees_.is_exiting(process_); }

 private:
  struct Watched {
    std::optional<StopEvents> events;
    bool is_held = false;
    bool is_foreign =
        false;  // The thread was found running C code, on a stack with no OCaml frames.
    std::uint32_t refusals = 0;
    Time first_refusal = 0;
  };
  // What is known of a thread that does not run.
  struct Resting {
    heap::ThreadState state;
    std::optional<std::uint64_t>
        stops{};  // A stopped tracee has `stops`, and a blocked thread `sleeps`.
    std::uint64_t sleeps = 0;
  };

  void watch_new_threads();
  void judge_stops();
  [[nodiscard]] bool is_good_stop(Watched& watched, heap::ThreadState& state);
  void start_timers();
  void stop_by_force(Pid thread);
  [[nodiscard]] std::optional<Resting> look_at(Pid thread);
  void look_at_all();
  [[nodiscard]] bool has_all(const std::map<Pid, Resting>& resting,
                             const std::vector<AddressRange>& stacks) const;
  [[nodiscard]] Time helper_patience() const;
  [[nodiscard]] bool has_slept_on(Pid thread, const Resting& before);
  void release();

  Tracees& tracees_;
  const Pid process_;
  const HoldOptions options_;
  const heap::SafePoints points_;
  heap::OcamlThreads ocaml_;
  std::map<Pid, Watched> watched_;
  std::map<Pid, Resting> resting_;  // The threads that did not run when settle() returned.
  std::vector<Pid> running_;        // The threads that did.
  Time timers_at_;
  int attempts_ = 0;  // Each attempt that has met the collector at work doubles our patience.
  // The threads that are held in OCaml code or at the end of a collection have a runtime lock each.
  std::size_t locks_held_ = 0;
  std::optional<Time> since_;
  Time earlier_ns_ = 0;
  std::optional<Error> obstacle_;
};

}  // namespace ocs
