// Seeks the largest heap of a command. Each copy is only marked, which tells how much it reaches,
// and the one that reaches most is analysed at the end.
#include <fmt/core.h>

#include "daemon/linux/proc.h"
#include "daemon/linux/signals.h"
#include "daemon/snapshot/live_heap.h"
#include "daemon/snapshot/peak_schedule.h"
#include "daemon/snapshot/take_snapshot.h"
#include "symbolizer/base/quantities.h"

namespace ocs {
namespace {

constexpr Time kResidentPollInterval = 2 * kMillisecond;
// The peak may pass while we wait for a collection, so that wait is short.
constexpr Time kPeakPatience = 10 * kMillisecond;
// Two copies are kept at once only while this many times the process's size is available.
constexpr std::uint64_t kAmpleMemory = 3;

// One program that a process runs, from its exec to its exit or its next exec.
struct Subject {
  Subject(Pid pid, const SnapshotContext& context, Tracees& tracees)
      : process(pid),
        analyser(context.connect_to_analyser()),
        heap(process, context.access, tracees, analyser) {}

  ProcessHandle process;
  Analyser analyser;
  LiveHeap heap;
  bool is_surveyed = false;
};

struct Followed {
  PeakSchedule schedule{now()};
  std::shared_ptr<Subject> subject{};
};

struct Candidate {
  std::shared_ptr<Subject>
      subject;  // The subject's analyser has the copy until `snapshot` is made.
  CopyFacts facts;
  std::uint64_t resident_bytes = 0;
  bool is_memory_short = false;
  std::uint64_t retained_bytes = 0;
  std::optional<heap::HeapSnapshot> snapshot{};
};

class CommandFollower {
 public:
  CommandFollower(Tracees& tracees, SnapshotMoment moment, bool pause,
                  const SnapshotContext& context)
      : tracees_(tracees), moment_(moment), pause_(pause), context_(context) {}

  void step() {
    tracees_.wait(-1, now() + (moment_ == SnapshotMoment::kPeak ? 1 : 25) * kResidentPollInterval);
    for (const Pid pid : tracees_.take_execs()) {
      followed_.erase(pid);
      ended_.erase(pid);
    }
    if (measuring_ && measuring_->subject->analyser.has_reply()) finish_measuring(wait_);
    std::map<Pid, bool> is_exiting;
    for (const auto& [thread, tracee] : tracees_.all())
      is_exiting[tracee.process] |= tracee.stop == Tracee::Stop::kExit;
    std::erase_if(followed_, [&](const auto& entry) { return !is_exiting.contains(entry.first); });
    std::erase_if(ended_, [&](Pid pid) { return !is_exiting.contains(pid); });
    for (const auto& [pid, exits] : is_exiting) {
      if (exits) {
        see_to_exit(pid);
      } else if (moment_ == SnapshotMoment::kPeak && !ended_.contains(pid)) {
        consider(pid, false);
      }
    }
  }

  SnapshotResult finish() && {
    is_finishing_ = true;
    finish_measuring(wait_);
    analyse_largest(wait_);
    if (!largest_ || !largest_->snapshot) {
      throw failure_
          ? failure_->error
          : Error(moment_ == SnapshotMoment::kPeak ? "no native OCaml program was seen to run"
                                                   : "no native OCaml program was seen to exit",
                  "make the command start one, and wait for it");
    }
    if (failure_ && failure_->resident_bytes > (failure_->had_heap ? largest_->retained_bytes
                                                                   : largest_->resident_bytes)) {
      largest_->facts.diagnostics.push_back(
          {Diagnostic::Kind::kMissedPeak,
           fmt::format("the heap may have been larger, as a snapshot failed at {} resident: {}",
                       show_bytes(static_cast<double>(failure_->resident_bytes)),
                       failure_->error.what()),
           {{"resident_bytes", static_cast<double>(failure_->resident_bytes)}},
           failure_->error.hint()});
    }
    const Time elapsed = largest_->facts.unix_ns - start_unix_ns_;
    SnapshotResult result = result_of(std::move(*largest_->snapshot), std::move(largest_->facts));
    result.summary.pause_ns = hold_ns_;
    result.summary.snapshots = snapshots_;
    result.summary.elapsed_ns = elapsed;
    return result;
  }

 private:
  struct Failure {
    Error error;
    std::uint64_t resident_bytes;
    bool had_heap;  // Otherwise the runtime may just not have started yet.
  };

  void note_failure(const Error& error, std::uint64_t resident, bool had_heap = true) {
    if (!failure_ || resident >= failure_->resident_bytes) failure_ = {error, resident, had_heap};
  }

  // The kernel also ends a process's other threads when one calls exec, which is no exit. So a
  // process is taken only once all its threads have come to theirs.
  void see_to_exit(Pid pid) {
    if (!proc::is_in_exec(pid)) {
      for (const auto& [thread, tracee] : tracees_.all()) {
        if (tracee.process == pid && tracee.stop != Tracee::Stop::kExit && proc::has_memory(thread))
          return;
      }
      if (ended_.insert(pid).second) consider(pid, true);
    }
    for (const auto& [thread, tracee] : tracees_.all()) {
      if (tracee.process == pid && tracee.stop == Tracee::Stop::kExit) tracees_.resume(thread);
    }
  }

  static PeakSchedule::Reading reading_of(const Followed& followed, std::uint64_t resident) {
    return {now(), resident, followed.subject ? followed.subject->heap.allocated_bytes() : 0};
  }

  void consider(Pid pid, bool is_exiting) {
    const std::uint64_t resident = proc::private_resident_bytes(pid);
    Followed& followed = followed_[pid];
    if (resident == 0 || !(followed.schedule.observe(reading_of(followed, resident)) || is_exiting))
      return;
    // A process that is smaller than the largest heap so far cannot have a larger one.
    if (largest_ && resident < std::min(largest_->retained_bytes, largest_->resident_bytes)) return;
    try {
      if (open(pid, followed)) return take(followed, resident);
    } catch (const Error& error) {
      note_failure(error, resident, followed.subject && followed.subject->is_surveyed);
      const bool is_measuring = measuring_ && measuring_->subject == followed.subject;
      if (followed.subject && !is_measuring && !followed.subject->analyser.is_ready())
        followed.subject.reset();
    }
    followed.schedule.note_snapshot(reading_of(followed, resident), 0);
  }

  // Returns whether the process runs OCaml code that can be held.
  bool open(Pid pid, Followed& followed) {
    if (followed.subject && followed.subject->is_surveyed) return true;
    const auto is_known = [&](const CodeMapping& mapping) {
      return mapping.inode == 0 || other_files_.contains({mapping.device, mapping.inode});
    };
    if (std::ranges::all_of(proc::code_mappings(pid), is_known)) return false;
    if (!followed.subject) followed.subject = std::make_shared<Subject>(pid, context_, tracees_);
    LiveHeap& heap = followed.subject->heap;
    if (const ocaml::Kind kind = heap.load_files(wait_); kind != ocaml::Kind::kNative) {
      other_files_.insert(heap.files().begin(), heap.files().end());
      followed.subject.reset();
      if (kind == ocaml::Kind::kBytecode) note_failure(not_native(kind, {}), 0);
      return false;
    }
    heap.survey();
    return followed.subject->is_surveyed = true;
  }

  // The process is held even while the last copy is measured, so that it cannot pass its peak
  // unseen.
  void take(Followed& followed, std::uint64_t resident) {
    Subject& subject = *followed.subject;
    bool is_memory_short = false;
    CopyFacts facts = subject.heap.copy({kPeakPatience, kForever, pause_}, [&](const Waiter& wait) {
      finish_measuring(wait);
      resident = std::max(resident, subject.heap.private_bytes());
      is_memory_short = subject.analyser.available_bytes() < kAmpleMemory * resident;
      if (is_memory_short) analyse_largest(wait);
      subject.analyser.require_room(resident);
    });
    hold_ns_ += facts.hold_ns;
    snapshots_++;
    followed.schedule.note_snapshot(reading_of(followed, resident), facts.hold_ns);
    subject.analyser.start({.kind = HeapStep::Kind::kMeasure,
                            .least_bytes = largest_ ? largest_->retained_bytes + 1 : 0,
                            .expects_more = !facts.at_exit && !is_memory_short});
    measuring_ = {followed.subject, std::move(facts), resident, is_memory_short};
  }

  // Keeps the copy that was being measured if it is the largest, and frees the copies that have
  // lost.
  void finish_measuring(const Waiter& wait) {
    if (!measuring_) return;
    Candidate candidate = *std::exchange(measuring_, std::nullopt);
    const std::shared_ptr<Subject> subject = candidate.subject;
    const auto [resident, is_memory_short] =
        std::pair(candidate.resident_bytes, candidate.is_memory_short);
    try {
      candidate.retained_bytes = subject->analyser.finish(wait).retained_bytes;
      const std::uint64_t before = largest_ ? largest_->retained_bytes : 0;
      if (const auto followed = followed_.find(subject->process.pid()); followed != followed_.end())
        followed->second.schedule.note_result(candidate.retained_bytes, before);
      std::shared_ptr<Subject> loser = subject;
      if (!largest_ || candidate.retained_bytes > before) {
        loser = largest_ ? largest_->subject : nullptr;
        largest_ = std::move(candidate);
      }
      if (loser && loser != largest_->subject && loser->analyser.is_ready())
        loser->analyser.call({HeapStep::Kind::kDiscard}, wait);
    } catch (const Error& error) {
      note_failure(error, resident);
    }
    if (is_memory_short) analyse_largest(wait);
  }

  // Replaces the largest copy by its snapshot, which takes next to no memory.
  void analyse_largest(const Waiter& wait) try {
    if (!largest_ || largest_->snapshot) return;
    largest_->snapshot = std::exchange(largest_->subject, nullptr)
                             ->analyser.call({HeapStep::Kind::kAnalyse}, wait)
                             .snapshot;
    analysed_ = largest_;
  } catch (const Error& error) {
    note_failure(error, largest_ ? largest_->resident_bytes : 0);
    largest_ = analysed_;
  }

  Tracees& tracees_;
  const SnapshotMoment moment_;
  const bool pause_;
  const SnapshotContext& context_;
  const std::uint64_t start_unix_ns_ = read_clock(CLOCK_REALTIME);
  // While the last analysis runs, the processes that are left must be free to exit.
  const Waiter wait_ = [this](int fd) {
    tracees_.wait(fd, now() + 10 * kMillisecond);
    for (const auto& [thread, tracee] : tracees_.all()) {
      if (is_finishing_ && tracee.stop == Tracee::Stop::kExit) tracees_.resume(thread);
    }
  };
  bool is_finishing_ = false;
  std::map<Pid, Followed> followed_;
  std::set<Pid> ended_;
  std::set<FileIdentity> other_files_;  // The files of processes that had no native OCaml code.
  std::optional<Candidate> measuring_;
  std::optional<Candidate> largest_;
  std::optional<Candidate> analysed_;  // The largest of the copies that have been analysed.
  std::optional<Failure> failure_;     // The failure at the largest resident size.
  std::uint32_t snapshots_ = 0;
  Time hold_ns_ = 0;
};

}  // namespace

SnapshotResult snapshot_command(const ProcessHandle& child, SnapshotMoment moment, bool pause,
                                const SnapshotContext& context,
                                const std::function<void()>& on_attach, int stop_fd) try {
  context.access.require_debuggable(child);
  SnapshotResult result;
  Tracees::run([&](Tracees& tracees) {
    tracees.seize_family(child.pid());
    context.access.require_debuggable(child);
    on_attach();
    CommandFollower follower(tracees, moment, pause, context);
    while (!child.has_exited() && !is_readable(stop_fd)) {
      follower.step();
      // A Ctrl-Z suspends us only once it has stopped the command, as we must first pass it on.
      const Tracee* head = tracees.find(child.pid());
      if (head != nullptr && head->stop == Tracee::Stop::kJobControl)
        SuspensionGuard::let_through();
    }
    result = std::move(follower).finish();
  });
  return result;
} catch (const Error& error) {
  throw Error(fmt::format("cannot read the heap of the command: {}", error.what()), error.hint());
}

}  // namespace ocs
