// Decides when the censuses of one process are taken, and takes them.
#include "daemon/linux/proc.h"
#include "daemon/snapshot/census_takers.h"
#include "daemon/snapshot/live_heap.h"
#include "daemon/snapshot/peak_schedule.h"
#include "daemon/snapshot/ptrace_thread.h"

namespace ocs {
namespace {

constexpr Time kGrowthPollInterval = 4 * kMillisecond;
// Looking for blocked writes reads a file for each thread, and may take one part in this of our
// time.
constexpr Time kWriteCheckPacing = 50;
// A process that was attached to must run again within 100 ms, and letting it go takes some.
constexpr Time kLongestAttachedHold = 90 * kMillisecond;
// All the holds of a process may take this long for each byte of its peak resident size.
constexpr double kHoldNsPerByte = 1.6;
// A process that has grown by this factor has a census whatever the budget, or one slow hold could
// hide its peak.
constexpr double kGrowthBeyondBudget = 1.25;

class CensusSeries {
 public:
  CensusSeries(const CensusPlan& plan, CensusContext& context, CensusLog& log)
      : plan_(plan), context_(context), log_(log) {}

  // The tracer's thread ends before the last copy is marked, so that the process can be reaped.
  void run() {
    context_.snapshot.access.require_debuggable(process_);
    const bool has_last_copy = follow();
    ptrace_.reset();
    if (exited_at_) note_hold(now() - *exited_at_);
    if (has_last_copy) mark(block_on);
    log_.is_complete = has_last_copy;
  }

 private:
  // Returns once the process or the recording has ended, and says whether the heap was copied then.
  bool follow() {
    const Waiter wait = [&](int fd) {
      if (plan_.is_attached)
        wait_for_input({&fd, 1}, now() + kGrowthPollInterval);
      else
        wait_as_tracer(fd);
    };
    if (const ocaml::Kind kind = heap_.load_files(wait); kind != ocaml::Kind::kNative)
      throw not_native(kind, proc::name(plan_.pid));
    // The first census of an older process shows what no sample can stand for.
    for (bool is_due = plan_.is_attached;; is_due = is_census_due()) {
      if (heap_.is_gone()) throw missed_exit();
      const bool is_last = exited_at_ || is_readable(context_.ending.get());
      if (is_last) return copy(wait);
      if (is_due && copy(wait)) mark(wait);
      wait(context_.ending.get());
    }
  }

  [[nodiscard]] Error missed_exit() const {
    if (plan_.is_attached)
      return Error("it exited before the recording ended",
                   "end the recording sooner, or let ocsampled start the program");
    if (has_blocked_in_write_)
      return Error("it exited right after a write that had blocked", "send its output to a file");
    return Error("it exited before ocsampled could attach to it",
                 "record a longer run, with no debugger or strace");
  }

  // A command stays attached so that it stops at its exit, except while it is blocked in a write.
  void wait_as_tracer(int fd) {
    bool must_detach = false;
    ptrace_->run([&](Tracees& tracees) {
      if (tracees.all().empty()) seize_threads(tracees, plan_.pid);
      tracees.wait(fd, now() + kGrowthPollInterval);
      must_detach = has_blocked_writer(tracees);
      if (!exited_at_ && tracees.is_exiting(plan_.pid)) exited_at_ = now();
    });
    if (!must_detach || exited_at_) return;
    has_blocked_in_write_ = true;
    ptrace_.emplace();
  }

  bool has_blocked_writer(const Tracees& tracees) {
    const Time start = now();
    if (start < next_write_check_) return false;
    const bool has_writer = std::ranges::any_of(
        tracees.all(), [](const auto& entry) { return is_blocked_in_transfer(entry.first); });
    next_write_check_ = start + kWriteCheckPacing * (now() - start);
    return has_writer;
  }

  [[nodiscard]] PeakSchedule::Reading read() const {
    return {now(), proc::private_resident_bytes(plan_.pid), heap_.allocated_bytes()};
  }

  // The budget keeps enough in hand for the last census.
  bool is_census_due() {
    const PeakSchedule::Reading reading = read();
    peak_resident_ = std::max(peak_resident_, reading.resident);
    const double next_ns = hold_ns_per_byte_ * static_cast<double>(reading.resident);
    return reading.resident != 0 && schedule_.observe(reading) &&
           (static_cast<double>(log_.held_ns) + 2 * next_ns <=
                kHoldNsPerByte * static_cast<double>(peak_resident_) ||
            static_cast<double>(reading.resident) >
                kGrowthBeyondBudget * static_cast<double>(largest_counted_));
  }

  void note_hold(Time ns) {
    log_.held_ns += ns;
    log_.longest_hold_ns = std::max(log_.longest_hold_ns, ns);
  }

  void hold_and_copy(Tracees& tracees, const HoldOptions& options) {
    const std::shared_lock holding(context_.holding);
    std::ignore = heap_.copy(tracees, options, {.before_copy = [&] {
                               copied_at_ = now();
                               sampled_ = context_.list_sampled(plan_.pid);
                             }});
  }

  // The sampling has all the debug registers, so timers stop the threads. Returns whether the heap
  // was copied.
  bool copy(const Waiter& wait) {
    const HoldOptions options{
        .limit = plan_.is_attached && !plan_.pause ? kLongestAttachedHold : kForever,
        .may_interrupt = plan_.pause,
        .has_breakpoints = false};
    const Time held_before = heap_.held_ns();
    log_.failure.clear();
    try {
      heap_.survey(wait);
      exited_at_ ? analyser_.require_room(heap_.private_bytes())
                 : heap_.prepare(options.limit, wait);
      ptrace_->run([&](Tracees& tracees) { hold_and_copy(tracees, options); });
    } catch (const Error& error) {
      std::tie(log_.failure, log_.hint) = std::pair(error.what(), error.hint());
    }
    if (plan_.is_attached) ptrace_.emplace();
    const Time held = heap_.held_ns() - held_before;
    const PeakSchedule::Reading reading = read();
    if (!exited_at_) note_hold(held);
    schedule_.note_snapshot(reading, held);
    largest_counted_ = std::max(largest_counted_, reading.resident);
    // The cost is capped so that one slow hold, or a small heap's fixed cost, bars no later census.
    hold_ns_per_byte_ = std::min(
        static_cast<double>(held) / static_cast<double>(reading.resident + 1), kHoldNsPerByte / 5);
    if (!log_.failure.empty()) analyser_.abandon_step(wait);
    return log_.failure.empty();
  }

  void mark(const Waiter& wait) {
    Census census =
        analyser_.call({.kind = HeapStep::Kind::kCensus, .sampled = std::move(sampled_)}, wait)
            .census;
    census.time = copied_at_;
    std::uint64_t bytes = 0;
    for (const Census::Root& root : census.roots) bytes += root.bytes;
    schedule_.note_result(bytes, most_bytes_);
    most_bytes_ = std::max(most_bytes_, bytes);
    log_.censuses.push_back(std::move(census));
  }

  const CensusPlan plan_;
  CensusContext& context_;
  CensusLog& log_;
  const ProcessHandle process_{plan_.pid};
  Analyser analyser_{context_.snapshot};
  LiveHeap heap_{process_, context_.snapshot.access, analyser_};
  PeakSchedule schedule_{now()};
  std::uint64_t peak_resident_ = 0;
  std::uint64_t largest_counted_ = 0;  // The largest resident size at a census.
  std::uint64_t most_bytes_ = 0;
  double hold_ns_per_byte_ = 0;
  std::optional<Time> exited_at_;  // The time from which the process has waited at its exit.
  Time copied_at_ = 0;
  std::vector<SampledBlock> sampled_;  // The sampled blocks as of the latest copy.
  Time next_write_check_ = 0;
  bool has_blocked_in_write_ = false;
  std::optional<PtraceThread> ptrace_{std::in_place};  // Replacing it lets the process go.
};

}  // namespace

CensusLog take_censuses(const CensusPlan& plan, CensusContext& context) {
  CensusLog log;
  try {
    CensusSeries(plan, context, log).run();
  } catch (const Error& error) {
    std::tie(log.failure, log.hint) = std::pair(error.what(), error.hint());
  }
  return log;
}

}  // namespace ocs
