#include "daemon/live/live_host.h"

#include <bpf/bpf.h>
#include <sys/uio.h>

#include <random>
#include <sstream>
#include <thread>

#include "daemon/files/open_files.h"
#include "daemon/linux/proc.h"
#include "daemon/linux/requirements.h"
#include "daemon/live/bpf_object.h"
#include "daemon/live/perf_events.h"
#include "daemon/live/pool_maps.h"
#include "daemon/live/sampled_blocks.h"
#include "daemon/live/sideband.h"
#include "daemon/snapshot/census_takers.h"

namespace ocs {
namespace {

class LiveHost final : public Host {
 public:
  LiveHost(const Settings& settings, const SnapshotContext& context)
      : audience_(context.access.audience()),
        ring_kib_(settings.ring_kib),
        censuses_(settings.series[SeriesId::kAllocation]
                      ? std::make_unique<CensusTakers>(
                            context, std::bind_front(&LiveHost::list_sampled, this))
                      : nullptr),
        files_(settings, context.access) {}

  Time now() override { return ocs::now(); }
  Time unix_offset() override { return to_unix(0); }
  std::uint64_t random_seed() override { return std::random_device()(); }
  void sleep_until(Time time) override {
    std::this_thread::sleep_for(std::chrono::nanoseconds(time - std::min(time, now())));
  }
  void wait(std::span<const int> others, Time deadline) override {
    const bool is_resting = now() < sideband_.resting_until();
    if (is_resting) deadline = std::min(deadline, sideband_.resting_until());
    std::vector<int> fds = is_resting ? std::vector<int>() : sideband_.fds();
    if (ring_fd_ >= 0) fds.push_back(ring_fd_);
    fds.push_back(files_.parsers().fd());
    fds.insert(fds.end(), others.begin(), others.end());
    wait_for_input(fds, ring_fd_ >= 0 && sideband_.has_backlog() ? 0 : deadline);
    if (censuses_) censuses_->allow_suspension();
  }

  Audience audience() override { return audience_; }
  void require_readable_memory(bool of_descendants) override {
    ocs::require_readable_memory(of_descendants);
  }
  void drop_privileges(bool will_open_events) override {
    drop_unneeded_capabilities(will_open_events);
  }

  std::vector<Pid> all_processes() override { return proc::all_processes(); }
  std::vector<ProcessLink> process_tree() override {
    std::vector<ProcessLink> links;
    for (const auto& [parent, child] : proc::process_tree()) {
      if (child != static_cast<Pid>(getpid())) links.push_back({parent, child});
    }
    return links;
  }
  ProcessInfo describe(Pid pid) override {
    std::vector<CodeMapping> mappings = proc::code_mappings(pid);
    std::string arguments = mappings.empty() ? "" : proc::read(mappings.front().thread, "cmdline");
    return {std::move(mappings), proc::name(pid), std::move(arguments)};
  }
  bool exists(Pid pid) override { return proc::exists(pid); }
  bool is_running(Pid pid) override { return proc::is_running(pid); }
  std::optional<std::uint32_t> owner(Pid pid) override { return proc::owner(pid); }
  std::optional<std::uint32_t> real_user(Pid pid) override { return proc::real_user(pid); }
  std::vector<Pid> threads(Pid pid) override { return proc::threads(pid); }
  std::optional<Time> cpu_time(Pid pid) override { return read_cpu_clock(static_cast<pid_t>(pid)); }
  std::uint64_t page_size() override { return page_bytes(); }
  std::uint64_t resident_bytes(Pid pid) override {
    std::uint64_t pages = 0;
    std::istringstream(proc::read(pid, "statm")) >> pages >> pages;
    return pages * page_bytes();
  }
  bool read_memory(Pid thread, Address address, std::span<std::byte> buffer) override {
    const iovec local{buffer.data(), buffer.size()};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is one in another process.
    const iovec remote{reinterpret_cast<void*>(address), buffer.size()};
    return process_vm_readv(static_cast<pid_t>(thread), &local, 1, &remote, 1, 0) ==
           std::ssize(buffer);
  }

  void follow(Pid pid, bool awaits_exec) override {
    ocs_process process{};
    process.awaits_exec = awaits_exec ? 1U : 0U;
    if (bpf_map_update_elem(bpf_->map_fd("processes"), &pid, &process, BPF_NOEXIST) != 0 &&
        errno != EEXIST)
      bpf_->count_missed_process();
  }
  void forget(Pid pid, Time ended) override {
    const auto process = ocs::lookup<ocs_process>(*this, "processes", pid);
    if (process && process->since <= ended) erase("processes", bytes_of(pid));
    erase("spaces", bytes_of(pid));
  }
  // If the BPF map `spaces` is full, the process gets no entry, and its unwinding is deferred.
  void publish(Pid pid, const ocs_space& space) override {
    std::ignore = update("spaces", bytes_of(pid), bytes_of(space));
  }
  std::vector<Pid> followed() override {
    const int map = bpf_->map_fd("processes");
    std::vector<Pid> pids;
    // Iterating a BPF map starts again if the last key is deleted meanwhile, so it needs a limit.
    for (Pid pid = 0; pids.size() < OCS_MAX_PROCESSES &&
                      bpf_map_get_next_key(map, pids.empty() ? nullptr : &pids.back(), &pid) == 0;)
      pids.push_back(pid);
    return pids;
  }

  bool has_tracepoint(const std::string& name) override { return kernel_has_tracepoint(name); }
  std::span<std::uint32_t> pool_words() override { return pool_.words(); }
  bool add_segment(std::uint32_t number) override { return pool_.add_segment(number); }
  void remove_segment(std::uint32_t number) override { pool_.remove_segment(number); }
  void load(const TraceConfig& config) override {
    bpf_ = std::make_unique<BpfObject>(config, ring_kib_, pool_.fd());
    ring_fd_ = bpf_->map_fd("ring");
  }
  void load_detached(const std::vector<std::string>& programs) override {
    bpf_->load_detached(programs);
  }
  void attach_program(const std::string& program) override { bpf_->attach_program(program); }
  void read_shared(const std::string& name, std::size_t offset,
                   std::span<std::byte> buffer) override {
    std::ranges::copy(bpf_->shared(name).subspan(offset, buffer.size()), buffer.begin());
  }
  void write_shared(const std::string& name, std::size_t offset, Bytes bytes) override {
    std::ranges::copy(bytes, bpf_->shared(name).subspan(offset, bytes.size()).begin());
  }
  bool lookup(const std::string& map, Bytes key, std::span<std::byte> value) override {
    return bpf_map_lookup_elem(bpf_->map_fd(map), key.data(), value.data()) == 0;
  }
  bool update(const std::string& map, Bytes key, Bytes value) override {
    return bpf_map_update_elem(bpf_->map_fd(map), key.data(), value.data(), BPF_ANY) == 0;
  }
  void erase(const std::string& map, Bytes key) override {
    bpf_map_delete_elem(bpf_->map_fd(map), key.data());
  }
  std::string iterate(const std::string& program) override { return bpf_->iterate(program); }
  bool read_records(const std::function<void(Bytes)>& handle) override {
    return bpf_->read_records(handle);
  }
  std::string name_kernel_address(Address address) override {
    return bpf_->name_kernel_address(address);
  }
  Costs costs() override {
    return {pool_.peak_bytes() + bpf_->map_bytes(), pool_.peak_bytes() + bpf_->mapped_bytes(),
            files_.parsers().usage(), bpf_->verified_instructions()};
  }

  std::vector<int> online_cpus() override { return proc::online_cpus(); }
  std::uint64_t max_sample_rate() override {
    return std::stoul("0" + proc::read_file("/proc/sys/kernel/perf_event_max_sample_rate"));
  }
  void listen(const std::vector<int>& cpus) override { sideband_.listen(cpus); }
  void stop_listening() override {
    sideband_.listen({});
    ring_fd_ = -1;
  }
  bool has_stopped_cpu() override { return sideband_.has_stopped_cpu(); }
  ProcessEvents read_process_events() override { return sideband_.drain(); }
  std::optional<EventId> open_cpu_event(const CpuEvent& event) override {
    return events_.open(event);
  }
  EventId open_breakpoint(Pid thread, BreakpointKind kind, Address address) override {
    return events_.open_breakpoint(thread, kind, address);
  }
  // The kernel reports throttling only in a perf buffer, so a timer's records are redirected to the
  // side-band buffer of its CPU.
  void attach(EventId event, const std::string& program) override {
    events_.attach(event, bpf_->program_fd(program),
                   sideband_.output_of(events_.cpu_of(event).value_or(-1)));
  }
  void enable(EventId event, bool on) override { events_.enable(event, on); }
  bool move_watchpoint(EventId event, Address address) override {
    return events_.move_watchpoint(event, address);
  }
  void close_event(EventId event) override { events_.close(event); }
  Time measure_trap() override { return events_.measure_trap(); }

  void start_censuses(const CensusPlan& plan) override {
    if (heaps_.empty()) {
      heaps_ = shared_array<ocs_heap>("heaps");
      tracked_blocks_ = shared_array<ocs_old_samples>("tracked_blocks");
    }
    censuses_->start(plan);
  }
  std::vector<CensusLog> finish_censuses() override { return censuses_->finish(); }

  std::vector<CodeMapping> expected_files(const std::string& program) override {
    return expected_files_of(program);
  }
  std::optional<OpenResult> open_file(FileId file, const CodeMapping& mapping, Time time) override {
    std::optional<OpenResult> result = files_.open(file, mapping, time);
    // A new program can exit and be deleted within a millisecond, so there is no rest while such
    // programs come, and none for a long time after one was missed.
    sideband_.stay_alert(result && result->error != 0 ? 10 * kSecond : 50 * kMillisecond);
    return result;
  }
  std::vector<OpenResult> take_slow_opens() override { return files_.take_slow_opens(); }
  bool is_unchanged(FileId file, Time since) override { return files_.is_unchanged(file, since); }
  void close_file(FileId file) override { files_.close(file); }
  void parse(ParseJob job) override { files_.parse(std::move(job)); }
  std::vector<ParseResult> take_parse_results() override { return files_.take_parse_results(); }

 private:
  template <typename T>
  std::span<const T> shared_array(const std::string& name) {
    const std::span<std::byte> bytes = bpf_->shared(name);
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  // The threads that take censuses call this.
  std::vector<SampledBlock> list_sampled(Pid pid) {
    return list_sampled_blocks(
        heaps_, tracked_blocks_, pid,
        std::bind_front(&LiveHost::read_memory, this, proc::live_thread(pid)));
  }

  Audience audience_;
  std::uint32_t ring_kib_;
  PoolMaps pool_;
  std::unique_ptr<BpfObject> bpf_;
  int ring_fd_ = -1;
  std::span<const ocs_heap> heaps_;
  std::span<const ocs_old_samples> tracked_blocks_;
  std::unique_ptr<CensusTakers> censuses_;
  Sideband sideband_;
  PerfEvents events_;
  OpenFiles files_;
};

}  // namespace

std::unique_ptr<Host> open_live_host(const Settings& settings, const SnapshotContext& context) {
  raise_own_limits();
  return std::make_unique<LiveHost>(settings, context);
}

}  // namespace ocs
