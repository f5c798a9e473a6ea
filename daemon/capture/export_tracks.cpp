#include <fmt/core.h>
#include <sys/wait.h>

#include <cstring>
#include <functional>

#include "daemon/capture/export.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

// With more processes than this, a track for each is more than a person can read.
constexpr std::size_t kMaxSeparateProcesses = 12;
constexpr std::size_t kMaxProgramTracks = 30;

using Lifetimes = std::span<const std::shared_ptr<Lifetime>>;

std::string outcome_of(const Lifetime& lifetime) {
  if (!lifetime.wait_status) return lifetime.end ? "ended" : "still running";
  const int status = *lifetime.wait_status;
  if (!WIFSIGNALED(status)) return fmt::format("exit {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? fmt::format("killed by SIG{}", name)
                         : fmt::format("killed by signal {}", WTERMSIG(status));
}

class TrackWriter {
 public:
  TrackWriter(const Table<RawStackId, StackId>& stacks, Time start, Profile& profile)
      : stacks_(stacks), start_(start), profile_(profile) {}

  void add_process(const Lifetime& lifetime) {
    // An id that the kernel has reused must not merge two processes.
    const unsigned earlier = uses_of_pid_[lifetime.pid]++;
    const std::string suffix = earlier == 0 ? "" : fmt::format(".{}", earlier);
    const auto add_track = [&](Pid tid, const std::string& name) -> Track& {
      return profile_.tracks.emplace_back(Track{
          .name = printable(name),
          .process_name = printable(lifetime.program),
          .pid = std::to_string(lifetime.pid) + suffix,
          .tid = std::to_string(tid) + suffix,
          .main = tid == lifetime.pid,
          .start = since_start(lifetime.start),
          .end = lifetime.end ? std::optional(run_of(lifetime).end) : std::nullopt,
      });
    };
    const std::size_t main = profile_.tracks.size();
    add_track(lifetime.pid, lifetime.program).runs.push_back(run_of(lifetime));
    if (!lifetime.heap.empty()) add_counters(lifetime.heap, main);
    for (const auto& [tid, thread] : lifetime.threads) {
      const std::string name = is_domain(thread) ? "domain" : thread.name;
      add_samples(tid == lifetime.pid ? profile_.tracks[main]
                                      : add_track(tid, fmt::format("{} {}", name, tid)),
                  thread);
    }
  }

  void add_program(const std::string& name, std::span<const Lifetime* const> runs) {
    const std::string id = fmt::format("program-{}", profile_.tracks.size() + 1);
    Track& track = profile_.tracks.emplace_back(Track{.name = printable(name),
                                                      .process_name = printable(name),
                                                      .pid = id,
                                                      .tid = id,
                                                      .main = true});
    for (const Lifetime* lifetime : runs) {
      track.runs.push_back(run_of(*lifetime));
      for (const auto& [tid, thread] : lifetime->threads) add_samples(track, thread);
    }
    std::ranges::sort(track.runs, {}, &Run::start);
  }

 private:
  [[nodiscard]] std::uint64_t since_start(Time time) const {
    return std::max(time, start_) - start_;
  }

  [[nodiscard]] Run run_of(const Lifetime& lifetime) const {
    // The kernel goes on freeing a process's memory after it has reported the exit.
    std::uint64_t end = lifetime.end ? since_start(*lifetime.end) : profile_.duration_ns;
    for (const auto& [tid, thread] : lifetime.threads) {
      if (!thread.samples.empty()) end = std::max(end, since_start(thread.samples.back().time));
    }
    return {printable(lifetime.command),
            lifetime.pid,
            since_start(lifetime.start),
            end,
            lifetime.cpu_ns,
            outcome_of(lifetime)};
  }

  [[nodiscard]] bool is_domain(const Thread& thread) const {
    const auto starts_domain = [&](FrameId frame) {
      return profile_.functions[profile_.frames[frame].function].name == "domain_thread_func";
    };
    if (thread.samples.empty()) return false;
    const RawSample& typical = thread.samples[thread.samples.size() / 2];
    return std::ranges::any_of(profile_.stacks.path(stacks_[typical.stack]), starts_domain);
  }

  void add_samples(Track& track, const Thread& thread) const {
    for (const RawSample& sample : thread.samples) {
      track.samples.push_back({since_start(sample.time), sample.weight, stacks_[sample.stack]});
    }
    for (const RawAllocation& allocation : thread.allocations)
      track.allocations.push_back({since_start(allocation.time), allocation.bytes,
                                   stacks_[allocation.stack], allocation.promoted,
                                   allocation.in_major_heap});
  }

  void add_counters(const std::vector<HeapReading>& readings, std::size_t track) {
    const auto add = [&](Counter counter, auto value_of) {
      counter.track = static_cast<std::uint32_t>(track);
      // The viewer takes the first change for zero.
      counter.changes.push_back({since_start(readings.front().time), 0});
      std::int64_t last = 0;
      for (const HeapReading& reading : readings) {
        const auto value = static_cast<std::int64_t>(value_of(reading));
        counter.changes.push_back(
            {since_start(reading.time) + 1000, value - std::exchange(last, value)});
      }
      profile_.counters.push_back(std::move(counter));
    };
    add({"Heap size", "The major heap", 0, true, false}, std::mem_fn(&HeapReading::heap));
    add({"Allocation", "In the minor heaps", 0, true, true}, std::mem_fn(&HeapReading::minor));
    add({"Promotion", "From the minor heaps to the major", 0, true, true},
        std::mem_fn(&HeapReading::promoted));
    add({"Minor collections", "So far"}, std::mem_fn(&HeapReading::minor_collections));
    add({"Major collections", "Cycles completed so far"},
        std::mem_fn(&HeapReading::major_collections));
  }

  const Table<RawStackId, StackId>& stacks_;
  Time start_;
  Profile& profile_;
  std::map<Pid, unsigned> uses_of_pid_;
};

void add_by_program(Lifetimes lifetimes, TrackWriter& writer) {
  struct Program {
    std::string name;
    std::uint64_t weight = 0;
    std::vector<const Lifetime*> runs{};
  };
  std::map<std::string, Program> by_name;
  for (const auto& lifetime : lifetimes) {
    Program& program =
        by_name.try_emplace(lifetime->program, Program{lifetime->program}).first->second;
    program.runs.push_back(lifetime.get());
    for (const auto& [tid, thread] : lifetime->threads) {
      for (const RawSample& sample : thread.samples) program.weight += sample.weight;
    }
  }
  std::vector<Program> programs;
  programs.reserve(by_name.size());
  for (auto& [name, program] : by_name) programs.push_back(std::move(program));
  std::ranges::stable_sort(programs, std::greater{}, &Program::weight);
  for (; programs.size() > kMaxProgramTracks; programs.pop_back()) {
    Program& rest = programs[kMaxProgramTracks - 1];
    rest.name = "other programs";
    rest.runs.insert(rest.runs.end(), programs.back().runs.begin(), programs.back().runs.end());
  }
  for (const Program& program : programs) writer.add_program(program.name, program.runs);
}

}  // namespace

void export_tracks(Lifetimes lifetimes, const Table<RawStackId, StackId>& stacks, Time start,
                   TrackMode mode, Profile& profile) {
  TrackWriter writer(stacks, start, profile);
  if (mode == TrackMode::kProgram ||
      (mode == TrackMode::kAuto && lifetimes.size() > kMaxSeparateProcesses)) {
    add_by_program(lifetimes, writer);
  } else {
    std::vector<std::shared_ptr<Lifetime>> by_start(lifetimes.begin(), lifetimes.end());
    std::ranges::stable_sort(by_start, {}, &Lifetime::start);
    for (const auto& lifetime : by_start) writer.add_process(*lifetime);
  }
  // The viewer needs at least one track.
  if (profile.tracks.empty()) writer.add_program("no samples", {});
  for (Track& track : profile.tracks) {
    std::ranges::sort(track.samples, {}, &Sample::time);
    std::ranges::sort(track.allocations, {}, &Sample::time);
  }
}

}  // namespace ocs
