// The one interface through which a tracer reaches the outside: the clock, random numbers, /proc,
// BPF, perf events and files. LiveHost implements it for Linux, and tests/capture records and
// replays it. The folders that use Host cannot include daemon/linux, so a replay misses no input.
#pragma once

#include <functional>
#include <span>

#include "daemon/host/trace_config.h"
#include "daemon/model/census_log.h"
#include "daemon/model/parse_messages.h"
#include "daemon/model/settings.h"
#include "daemon/model/statistics.h"
#include "daemon/process/pool.h"
#include "daemon/process/process_host.h"

namespace ocs {

enum class EventId : std::uint32_t {};
enum class BreakpointKind : std::uint8_t { kWrite, kExecution };

// A software perf event on one CPU. An event that leads its group starts disabled.
struct CpuEvent {
  int cpu;
  std::uint64_t counter;  // A PERF_COUNT_SW_ constant chooses what the event counts.
  std::uint64_t period;
  std::optional<EventId> leader{};
};

struct ProcessLink {
  Pid parent;
  Pid child;
};

struct OpenResult {
  FileId file{};
  int error = 0;  // The errno of a failed open, or 0.
  FileStamp stamp{};
};

struct ParseJob {
  std::uint64_t number = 0;
  ParseRequest request;
  bool urgent = false;  // An urgent job runs before the other queued jobs of its parser.
};

struct ParseResult {
  std::uint64_t number = 0;
  ParseReply reply;
};

class Host : public ProcessHost, public PoolMemory {
 public:
  // --- Time and random numbers.
  // Returns what must be added to now() to give the time since 1970.
  [[nodiscard]] virtual Time unix_offset() = 0;
  [[nodiscard]] virtual std::uint64_t random_seed() = 0;
  virtual void sleep_until(Time time) = 0;
  // Waits until the kernel or a parser has input for us, one of `others` is readable, or
  // `deadline`.
  virtual void wait(std::span<const int> others, Time deadline) = 0;

  // --- Privileges, and who may see the results.
  [[nodiscard]] virtual Audience audience() = 0;
  // Throws if the kernel's settings forbid read_memory().
  virtual void require_readable_memory(bool of_descendants) = 0;
  // Gives up the capabilities that sampling no longer needs once it has started.
  virtual void drop_privileges(bool will_open_events) = 0;

  // --- Processes. A process that has gone has no threads, no time and no memory.
  // Lists every process with its parent, except our own.
  [[nodiscard]] virtual std::vector<ProcessLink> process_tree() = 0;
  [[nodiscard]] virtual bool is_running(Pid pid) = 0;
  [[nodiscard]] virtual std::vector<Pid> threads(Pid pid) = 0;
  [[nodiscard]] virtual std::optional<Time> cpu_time(Pid pid) = 0;
  [[nodiscard]] virtual std::uint64_t page_size() = 0;
  [[nodiscard]] virtual std::uint64_t resident_bytes(Pid pid) = 0;
  [[nodiscard]] virtual bool read_memory(Pid thread, Address address,
                                         std::span<std::byte> buffer) = 0;

  // --- BPF. Programs, maps and global variables are identified by their names in bpf/programs.
  [[nodiscard]] virtual bool has_tracepoint(const std::string& name) = 0;
  // Returns the pool of unwind tables, followed by DeferredUnwinder::kReservedWords more words.
  [[nodiscard]] virtual std::span<std::uint32_t> pool_words() = 0;
  // Loads and attaches the BPF programs, which takes tens of milliseconds.
  virtual void load(const TraceConfig& config) = 0;
  // Loads more programs, which share the maps of the first. It is called at most once, and takes
  // tens of milliseconds.
  virtual void load_detached(const std::vector<std::string>& programs) = 0;
  // Attaches one of the programs of load_detached().
  virtual void attach_program(const std::string& program) = 0;
  // Reads or writes part of a BPF global variable, or of an array map that is shared through mmap.
  virtual void read_shared(const std::string& name, std::size_t offset,
                           std::span<std::byte> buffer) = 0;
  virtual void write_shared(const std::string& name, std::size_t offset, Bytes bytes) = 0;
  [[nodiscard]] virtual bool lookup(const std::string& map, Bytes key,
                                    std::span<std::byte> value) = 0;
  [[nodiscard]] virtual bool update(const std::string& map, Bytes key, Bytes value) = 0;
  virtual void erase(const std::string& map, Bytes key) = 0;
  // Lists the processes that the BPF programs sample.
  [[nodiscard]] virtual std::vector<Pid> followed() = 0;
  // Runs a BPF iterator program, and returns all of its output.
  [[nodiscard]] virtual std::string iterate(const std::string& program) = 0;
  // Passes the ring buffer's records to `handle` for a few milliseconds at most. Returns whether
  // the buffer is now empty.
  virtual bool read_records(const std::function<void(Bytes)>& handle) = 0;
  // Returns the name of the function at a kernel address, or an empty string.
  [[nodiscard]] virtual std::string name_kernel_address(Address address) = 0;
  [[nodiscard]] virtual Costs costs() = 0;

  // --- Perf events.
  [[nodiscard]] virtual std::vector<int> online_cpus() = 0;
  // Returns the rate above which the kernel drops samples, or 0 if it is unknown.
  [[nodiscard]] virtual std::uint64_t max_sample_rate() = 0;
  // Opens a perf buffer for side-band records on each of `cpus`, in place of any earlier buffers.
  virtual void listen(const std::vector<int>& cpus) = 0;
  // Closes the side-band buffers, and has wait() ignore the ring buffer from now on.
  virtual void stop_listening() = 0;
  // Returns whether the kernel has ended a CPU's events, as it does when the CPU goes offline.
  [[nodiscard]] virtual bool has_stopped_cpu() = 0;
  [[nodiscard]] virtual ProcessEvents read_process_events() = 0;
  // Opens a software perf event on one CPU. Returns nothing if that CPU has just gone offline.
  [[nodiscard]] virtual std::optional<EventId> open_cpu_event(const CpuEvent& event) = 0;
  // Opens a disabled hardware breakpoint. Throws if the thread is gone or has no free debug
  // register.
  [[nodiscard]] virtual EventId open_breakpoint(Pid thread, BreakpointKind kind,
                                                Address address) = 0;
  virtual void attach(EventId event, const std::string& program) = 0;
  virtual void enable(EventId event, bool on) = 0;
  // Moves a watchpoint and enables it. Returns false if its thread has gone.
  [[nodiscard]] virtual bool move_watchpoint(EventId event, Address address) = 0;
  virtual void close_event(EventId event) = 0;
  // Measures what a breakpoint's hit costs. Throws if the machine has no debug registers.
  [[nodiscard]] virtual Time measure_trap() = 0;

  // --- Censuses of heaps, which are taken in the background.
  virtual void start_censuses(const CensusPlan& plan) = 0;
  // Takes the last censuses, and returns a log for each plan, in their order.
  [[nodiscard]] virtual std::vector<CensusLog> finish_censuses() = 0;

  // --- Files. The caller chooses the id by which the host knows an open file.
  // Returns the files that a program is likely to map: its executable, and our own C library.
  [[nodiscard]] virtual std::vector<CodeMapping> expected_files(const std::string& program) = 0;
  // Opens the file that was mapped at `time`. If its file system is slow to answer, returns
  // nothing, and take_slow_opens() gives the result later.
  [[nodiscard]] virtual std::optional<OpenResult> open_file(FileId file, const CodeMapping& mapping,
                                                            Time time) = 0;
  [[nodiscard]] virtual std::vector<OpenResult> take_slow_opens() = 0;
  // Returns whether the file is as it was when opened, and was not written after `since`.
  [[nodiscard]] virtual bool is_unchanged(FileId file, Time since) = 0;
  virtual void close_file(FileId file) = 0;
  // Starts a job in the file's sandboxed parser. take_parse_results() gives its result later.
  virtual void parse(ParseJob job) = 0;
  [[nodiscard]] virtual std::vector<ParseResult> take_parse_results() = 0;
};

template <typename T>
[[nodiscard]] Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <typename T>
[[nodiscard]] T read_shared(Host& host, const std::string& name, std::size_t offset = 0) {
  T value{};
  host.read_shared(name, offset, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

template <typename Value>
[[nodiscard]] std::optional<Value> lookup(Host& host, const std::string& map, const auto& key) {
  Value value{};
  const bool found = host.lookup(map, bytes_of(key), std::as_writable_bytes(std::span(&value, 1)));
  return found ? std::optional(value) : std::nullopt;
}

}  // namespace ocs
