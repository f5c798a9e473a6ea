#include "daemon/snapshot/take_snapshot.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <set>

#include "daemon/linux/pause.h"
#include "daemon/linux/proc.h"
#include "daemon/linux/requirements.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/snapshot/retainer_batch.h"
#include "daemon/snapshot/steps.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

// --pause retries for this long to find a moment when no thread runs the GC or other C code.
constexpr Time kPauseSearch = 2 * kSecond;

class Snapshotter {
 public:
  Snapshotter(const ProcessHandle& process, const Access& access)
      : process_(process), pid_(process.pid()), access_(access), code_(proc::code_mappings(pid_)) {
    if (code_.empty())
      throw Error("it has exited, or its memory is hidden from us", "run ocsampled with sudo");
    thread_ = code_.front().thread;
    resident_ = proc::status_bytes(thread_, "VmRSS");
    resident_files_ = resident_ - std::min(resident_, proc::status_bytes(thread_, "RssAnon"));
    private_bytes_ = proc::status_bytes(thread_, "RssAnon") + proc::status_bytes(thread_, "VmSwap");
  }

  SnapshotResult take(bool pause) {
    require_room();
    open_process();
    RecordedProcess recorded{.pid = pid_,
                             .program = proc::name(pid_),
                             .command = command_line(proc::read(thread_, "cmdline"))};
    compiled_code_ = call({.kind = HeapStep::Kind::kPrepare, .mappings = mappings()}).compiled_code;
    const std::uint64_t start = read_clock(CLOCK_REALTIME);
    pause ? copy_paused() : copy_running();
    const heap::HeapSnapshot snapshot = call({HeapStep::Kind::kAnalyse}).snapshot;
    if (snapshot.lost_pointers != 0) {
      diagnostics_.push_back(
          {Diagnostic::Kind::kLostPointers,
           fmt::format("{} pointers led to no block, and whatever they hold is missing",
                       snapshot.lost_pointers),
           {{"pointers", static_cast<double>(snapshot.lost_pointers)}}});
    }
    Batch batch = batch_of_retainers(snapshot.retainers, std::move(recorded));
    batch.unix_offset = start;
    batch.diagnostics = std::move(diagnostics_);
    return {std::move(batch), summary_of(snapshot)};
  }

 private:
  void require_room() const {
    std::uint64_t writable = 0;
    for (const MappedRange& each : mappings()) writable += each.is_copied() ? each.range.size() : 0;
    const auto show = [](std::uint64_t bytes) { return show_bytes(static_cast<double>(bytes)); };
    if (writable > kMaxWritableBytes) {
      throw Error(fmt::format("it has mapped {} of writable memory, and the limit is {}",
                              show(writable), show(kMaxWritableBytes)),
                  "record it with --alloc, and see report --weight live");
    }
    // Beyond the copy, the analysis needs three mark bits for every two words, and about a tenth of
    // a typical heap's size for its graph.
    const std::uint64_t needed = private_bytes_ + private_bytes_ / 8 + writable / 24;
    if (const std::uint64_t available = proc::available_bytes(); needed > available) {
      throw Error(fmt::format("a copy needs {} of memory, and only {} is available", show(needed),
                              show(available)),
                  "free some memory, or take the snapshot sooner; the service has a limit of its "
                  "own, which sudo avoids");
    }
  }

  HeapStepReply call(HeapStep step, std::span<const int> fds = {}) {
    // A copy gets a short timeout, so that a failure cannot keep the process paused for long.
    const Time allowance = step.kind == HeapStep::Kind::kCopy ? 10 * kSecond : 120 * kSecond;
    const Time deadline = now() + allowance * (1 + (private_bytes_ >> 30));
    HeapStepReply reply;
    try {
      send_message(analyser_.channel, step, deadline, fds);
      reply = receive_message<HeapStepReply>(analyser_.channel, deadline);
    } catch (const Error& error) {
      throw Error(fmt::format("the process that analyses it failed: {}", error.what()),
                  "it may have run out of memory; see dmesg");
    }
    if (!reply.error.empty()) throw Error(reply.error.substr(0, 1000), reply.hint.substr(0, 1000));
    return reply;
  }

  void open_process() {
    const auto open_file = [&](const char* name) {
      Fd fd(open(fmt::format("/proc/{}/{}", thread_, name).c_str(), O_RDONLY | O_CLOEXEC));
      if (fd) return fd;
      const int code = errno;
      if (code == EACCES) require_readable_memory(false);
      throw system_error("its memory cannot be opened", "run ocsampled with sudo", code);
    };
    const Fd memory = open_file("mem");
    const Fd pages = open_file("pagemap");
    access_.require_debuggable(process_);
    call({HeapStep::Kind::kOpen}, std::array{memory.get(), pages.get()});
    for (const CodeMapping& mapping : code_) {
      if (mapping.inode == 0) continue;
      if (const Fd file = access_.open_mapping(mapping, 0); !file) {
        diagnostics_.push_back(
            {Diagnostic::Kind::kMissingRoots,
             fmt::format("{} could not be opened, so any roots in it are missing", mapping.path)});
      } else if (call({HeapStep::Kind::kAddFile, {mapping.start, mapping.end}, mapping.offset},
                      std::array{file.get()})
                     .is_ocaml) {
        ocaml_files_.emplace(mapping.device, mapping.inode);
      }
    }
    if (ocaml_files_.empty())
      throw Error(code_.front().path + " is not a native OCaml program",
                  "give the id of the OCaml process itself");
  }

  [[nodiscard]] std::vector<MappedRange> mappings() const {
    using enum MappedRange::Kind;
    std::vector<MappedRange> ranges;
    for (const proc::AnyMapping& mapping : proc::mappings(pid_)) {
      MappedRange& range = ranges.emplace_back(MappedRange{{mapping.start, mapping.end}});
      if (mapping.permissions.starts_with("r-") && mapping.inode != 0) range.kind = kConstants;
      if (!mapping.permissions.starts_with("rw") || !mapping.permissions.ends_with('p')) continue;
      if (mapping.inode == 0) range.kind = kAnonymous;
      if (ocaml_files_.contains({mapping.device, mapping.inode})) range.kind = kStaticData;
    }
    return ranges;
  }

  [[nodiscard]] bool is_blocked() const {
    // /proc/TID/syscall starts with "running" or -1 unless the thread is blocked in a system call.
    return std::ranges::all_of(proc::threads(pid_), [](Pid thread) {
      return !starts_with_any(proc::read(thread, "syscall"), {"running", "-1"}) ||
             proc::read(thread, "maps").empty();
    });
  }

  void copy_running() {
    clockid_t clock = CLOCK_MONOTONIC;
    clock_getcpuclockid(static_cast<pid_t>(pid_), &clock);
    const Time start = now();
    const Time cpu_before = read_clock(clock);
    const bool was_blocked = is_blocked();
    call({.kind = HeapStep::Kind::kCopy, .mappings = mappings()});
    // A little CPU time does not count as running: the runtime's tick thread wakes twenty times a
    // second, and changes nothing in the heap.
    const bool has_run = !was_blocked || !is_blocked() ||
                         read_clock(clock) - cpu_before > kMillisecond / 5 + (now() - start) / 300;
    if (!call({.kind = HeapStep::Kind::kCheck, .has_run = has_run}).has_run) return;
    call({.kind = HeapStep::Kind::kCopy, .mappings = mappings()});
    diagnostics_.push_back({Diagnostic::Kind::kApproximateSnapshot,
                            "the result is approximate, as the process ran while it was read; "
                            "--pause makes it exact"});
  }

  // Pauses the process and copies its memory. The pause is retried until each thread is in OCaml
  // code or blocked in a system call, which shows that no collection is under way.
  void copy_paused() {
    for (const Time deadline = now() + kPauseSearch;; usleep(500)) {
      const Time start = now();
      const Pause pause(pid_);
      access_.require_debuggable(process_);
      HeapStep step{HeapStep::Kind::kCopy};
      bool is_safe = true;
      for (const auto& entry : pause.threads()) {
        const Pause::Thread& thread = entry.second;
        const bool in_ocaml = std::ranges::any_of(compiled_code_, [&](const AddressRange& code) {
          return code.contains(thread.registers.pc);
        });
        if (in_ocaml) step.running.push_back(thread.registers);
        is_safe &= in_ocaml || thread.was_blocked;
      }
      if (!is_safe && now() < deadline) continue;
      step.mappings = mappings();
      call(std::move(step));
      pause_ns_ = now() - start;
      if (is_safe) return;
      diagnostics_.push_back(
          {Diagnostic::Kind::kApproximateSnapshot,
           "the result is approximate, as the process was in the collector or in C code at every "
           "attempt to pause it"});
      return;
    }
  }

  [[nodiscard]] HeapSummary summary_of(const heap::HeapSnapshot& snapshot) const {
    std::uint64_t reached = 0;
    for (const heap::Retainer& retainer : snapshot.retainers) reached += retainer.bytes;
    return {reached,
            snapshot.blocks,
            snapshot.major_bytes,
            snapshot.minor_bytes,
            snapshot.bigarray_bytes,
            resident_files_,
            resident_,
            pause_ns_};
  }

  // The caller's rights are checked again after each use of the bare pid, which could be reused.
  const ProcessHandle& process_;
  const Pid pid_;
  const Access& access_;
  const std::vector<CodeMapping> code_;
  // A live thread whose /proc entry shows the memory, as the main thread may have exited.
  Pid thread_ = 0;
  std::uint64_t resident_ = 0;
  std::uint64_t resident_files_ = 0;
  std::uint64_t private_bytes_ = 0;
  Sandbox analyser_{kAnalyserArgument};
  // The device and inode of each mapped file that has OCaml code.
  std::set<std::pair<std::uint64_t, std::uint64_t>> ocaml_files_;
  std::vector<AddressRange> compiled_code_;
  Time pause_ns_ = 0;
  std::vector<Diagnostic> diagnostics_;
};

}  // namespace

SnapshotResult take_snapshot(const ProcessHandle& process, bool pause, const Access& access) try {
  access.require_debuggable(process);
  return Snapshotter(process, access).take(pause);
} catch (const Error& error) {
  throw Error(fmt::format("cannot read the heap of process {}: {}", process.pid(), error.what()),
              error.hint());
}

}  // namespace ocs
