#include "daemon/sources/sampler.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fmt/core.h>
#include <sampler.skel.h>

#include <bit>
#include <cstdio>
#include <sstream>

#include "bpf/walker/host_walker.h"
#include "daemon/linux/capabilities.h"
#include "daemon/linux/memory_map.h"
#include "daemon/linux/requirements.h"
#include "daemon/log/log.h"

namespace ocs {
namespace {

static_assert(SeriesId{OCS_SERIES_ALLOCATION} == SeriesId::kAllocation &&
              OCS_IN_MAJOR_HEAP == kInMajorHeap);
static_assert(SeriesId{OCS_SERIES_WAIT} == SeriesId::kWait &&
              OCS_WAIT_CPU == labels_of(WaitCause::kCpu) &&
              OCS_WAIT_STOPPED == labels_of(WaitCause::kStopped));

int log_libbpf(libbpf_print_level level, const char* format, va_list arguments) {
  char* text = nullptr;
  if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0) return 0;
  const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) log::debug("libbpf: " + line);
  return 0;
}

void check(int result, const std::string& action) {
  if (result >= 0) return;
  const char* hint = "run with --verbose, and report its output with your kernel version";
  if (errno == EPERM) hint = kPrivilegeHint;
  if (errno == EMFILE) hint = "raise the limit on open files (ulimit -n)";
  throw system_error("cannot " + action, hint);
}

// Distributions backport BPF's features, so a kernel's version says little. These came last.
void require_helpers() {
  for (const auto& [helper, name] : {std::pair(BPF_FUNC_task_pt_regs, "bpf_task_pt_regs"),
                                     std::pair(BPF_FUNC_loop, "bpf_loop")}) {
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, nullptr) == 0)
      throw Error(fmt::format("this kernel is too old: it lacks the BPF helper {}", name),
                  "boot Linux 6.1.36 or later");
  }
}

class KernelTypes {
 public:
  [[nodiscard]] bool has_tracepoint(const std::string& name) const {
    return types_ && btf__find_by_name_kind(types_.get(), ("btf_trace_" + name).c_str(),
                                            BTF_KIND_TYPEDEF) > 0;
  }

 private:
  std::unique_ptr<btf, decltype(&btf__free)> types_{btf__load_vmlinux_btf(), btf__free};
};

void choose_wait_tracepoints(sampler_bpf& programs) {
  const KernelTypes kernel;
  const auto& all = programs.progs;
  const bool at_once = kernel.has_tracepoint("sched_exit_tp");
  programs.rodata->walks_at_once = at_once ? 1 : 0;
  bpf_program__set_autoload(all.after_switch, at_once);
  bpf_program__set_autoload(all.after_system_call, !at_once);
  bpf_program__set_autoload(all.after_preemption, !at_once && kernel.has_tracepoint("rseq_update"));
}

std::uint32_t ring_bytes(const Settings& settings) {
  const auto cpus = static_cast<std::uint32_t>(proc::online_cpus().size());
  const std::uint32_t kib =
      settings.ring_kib != 0 ? settings.ring_kib : std::clamp(cpus * 512, 4096U, 32768U);
  return std::max(std::bit_ceil(kib) << 10, static_cast<std::uint32_t>(page_bytes()));
}

}  // namespace

Sampler::Sampler(const Settings& settings, RecordHandler handle_record)
    : handle_record_(std::move(handle_record)),
      programs_(nullptr, sampler_bpf__destroy),
      ring_(nullptr, ring_buffer__free) {
  if (settings.series[SeriesId::kAllocation] && !OCS_SAMPLES_ALLOCATION)
    throw Error("--alloc does not work on " OCS_PROCESSOR,
                "leave it out; ocsampled heap shows what fills the heap");
  libbpf_set_print(log_libbpf);
  bpf_object_open_opts open_options{};
  open_options.sz = sizeof open_options;
  // Otherwise libbpf 1.1 looks for a missing type in the kernel's modules, which needs this
  // capability.
  if (!has_capability(CAP_SYS_ADMIN)) open_options.btf_custom_path = "/sys/kernel/btf/vmlinux";
  programs_.reset(sampler_bpf__open_opts(&open_options));
  check(programs_ ? 0 : -1, "open the BPF programs");
  auto& constants = *programs_->rodata;
  constants.budget_ns = static_cast<Time>(static_cast<double>(settings.interval()) *
                                          settings.max_overhead_percent / 100);
  constants.address_mask = user_address_mask();
  constants.ring_bytes = ring_bytes(settings);
  constants.follow_every_exec = settings.all ? 1 : 0;
  if (settings.only_user) constants.only_user = *settings.only_user;
  if (settings.only_owner) constants.only_owner = *settings.only_owner;
  constants.track_owners = settings.only_owner || settings.in_background ? 1 : 0;
  constants.watch_heaps = settings.series[SeriesId::kAllocation] ? 1 : 0;
  const bool waits = settings.series[SeriesId::kWait];
  constants.watch_waits = waits ? 1 : 0;
  constants.probes_speed = settings.in_background ? 0 : 1;
  constants.interval_ns = settings.interval();
  const auto& all = programs_->progs;
  for (bpf_program* program :
       {all.on_switch, all.after_switch, all.after_system_call, all.after_preemption})
    bpf_program__set_autoload(program, waits);
  bpf_program__set_autoload(all.list_threads, waits || settings.one_moment);
  bpf_program__set_autoload(all.before_system_call, settings.marks_output);
  if (settings.marks_output) bpf_map__set_max_entries(programs_->maps.held_writes, OCS_MAX_FLOODS);
  if (waits) bpf_map__set_max_entries(programs_->maps.thread_waits, OCS_MAX_WAITING_THREADS);
  const int cpus = libbpf_num_possible_cpus();
  check(cpus, "count the CPUs");
  bpf_map__set_max_entries(programs_->maps.scratches, static_cast<std::uint32_t>(cpus)
                                                          << constants.watch_waits);
  bpf_map__set_max_entries(programs_->maps.ring, ring_bytes(settings));
  for (bpf_program* program :
       {programs_->progs.on_minor_write, programs_->progs.on_major_allocation,
        programs_->progs.after_collection, programs_->progs.after_marking})
    bpf_program__set_autoload(program, settings.series[SeriesId::kAllocation]);
  if (settings.series[SeriesId::kAllocation]) {
    bpf_map__set_max_entries(programs_->maps.heaps, OCS_MAX_HEAPS);
    bpf_map__set_max_entries(programs_->maps.heap_indexes, OCS_MAX_HEAP_KEYS);
  }
  check(bpf_map__reuse_fd(programs_->maps.pool, pool_.fd()), "use the table pool");
}

void Sampler::load() {
  if (programs_->rodata->watch_waits != 0) choose_wait_tracepoints(*programs_);
  if (const int result = sampler_bpf__load(programs_.get()); result < 0) {
    require_no_lockdown();
    require_helpers();
    errno = -result;
    check(result, "load the BPF programs");
  }

  bpf_test_run_opts run{};
  run.sz = sizeof run;
  check(bpf_prog_test_run_opts(bpf_program__fd(programs_->progs.find_own_namespace), &run),
        "find our PID namespace");
  bpf_program__set_autoattach(programs_->progs.find_own_namespace, false);
  bpf_program__set_autoattach(programs_->progs.name_kernel_address, false);
  bpf_program__set_autoattach(programs_->progs.before_exec, false);
  check(sampler_bpf__attach(programs_.get()), "attach to the scheduler's tracepoints");
  programs_->links.before_exec = bpf_program__attach(programs_->progs.before_exec);
  check(programs_->links.before_exec != nullptr || errno == ENOENT ? 0 : -1, "attach to exec");

  if (bpf_program__autoload(programs_->progs.on_minor_write))
    heaps_ = map_shared(bpf_map__fd(programs_->maps.heaps), OCS_MAX_HEAPS * sizeof(ocs_heap),
                        "the heaps");
  ring_.reset(ring_buffer__new(bpf_map__fd(programs_->maps.ring), on_record, this, nullptr));
  check(ring_ ? 0 : -1, "map the ring buffer");
}

Sampler::~Sampler() = default;

Kernel::Description Sampler::describe(Pid pid) const {
  std::vector<CodeMapping> mappings = proc::code_mappings(pid);
  std::string arguments = mappings.empty() ? "" : proc::read(mappings.front().thread, "cmdline");
  return {std::move(mappings), proc::name(pid), std::move(arguments)};
}

std::string Sampler::name_kernel_address(std::uint64_t address) const {
  bpf_test_run_opts run{};
  run.sz = sizeof run;
  run.ctx_in = &address;
  run.ctx_size_in = sizeof address;
  if (bpf_prog_test_run_opts(bpf_program__fd(programs_->progs.name_kernel_address), &run) != 0)
    return {};
  // It is the address itself if there is no symbol, which a client must not learn. A module's name
  // comes after a space.
  const std::string name = programs_->bss->kernel_name;
  return name.starts_with("0x") ? "" : name.substr(0, name.find(' '));
}

int Sampler::timer_program() const { return bpf_program__fd(programs_->progs.on_timer); }

void Sampler::follow(Pid pid, bool awaits_exec) {
  ocs_process process{};
  process.awaits_exec = awaits_exec ? 1U : 0U;
  if (bpf_map_update_elem(bpf_map__fd(programs_->maps.processes), &pid, &process, BPF_NOEXIST) !=
          0 &&
      errno != EEXIST) {
    __atomic_fetch_add(&programs_->bss->counters.missed_processes, 1, __ATOMIC_RELAXED);
  }
}

void Sampler::forget(Pid pid, Time ended) {
  const int processes = bpf_map__fd(programs_->maps.processes);
  ocs_process process{};
  if (bpf_map_lookup_elem(processes, &pid, &process) == 0 && process.since <= ended)
    bpf_map_delete_elem(processes, &pid);
  bpf_map_delete_elem(bpf_map__fd(programs_->maps.spaces), &pid);
}

std::vector<Pid> Sampler::followed() const {
  std::vector<Pid> pids;
  // The walk starts again if its last key is deleted meanwhile, so it needs a limit.
  for (Pid pid = 0; pids.size() < OCS_MAX_PROCESSES &&
                    bpf_map_get_next_key(bpf_map__fd(programs_->maps.processes),
                                         pids.empty() ? nullptr : &pids.back(), &pid) == 0;)
    pids.push_back(pid);
  return pids;
}

std::optional<std::uint64_t> Sampler::ticks_of(Pid pid) const {
  ocs_process process{};
  if (bpf_map_lookup_elem(bpf_map__fd(programs_->maps.processes), &pid, &process) != 0)
    return std::nullopt;
  return process.ticks;
}

std::optional<ocs_output> Sampler::take_held_write(Pid pid) {
  ocs_output output{};
  if (bpf_map_lookup_and_delete_elem(bpf_map__fd(programs_->maps.held_writes), &pid, &output) != 0)
    return std::nullopt;
  return output;
}

void Sampler::publish(Pid pid, const ocs_space& space) {
  // If the map is full, the process has no space, and its samples are walked on the host.
  bpf_map_update_elem(bpf_map__fd(programs_->maps.spaces), &pid, &space, BPF_ANY);
}

Sampler::AllocationPrograms Sampler::allocation_programs() const {
  const auto& all = programs_->progs;
  return {bpf_program__fd(all.on_minor_write), bpf_program__fd(all.on_major_allocation),
          bpf_program__fd(all.after_collection), bpf_program__fd(all.after_marking)};
}

std::span<ocs_heap> Sampler::heaps() const {
  return {static_cast<ocs_heap*>(heaps_.get()), heaps_ ? std::size_t{OCS_MAX_HEAPS} : 0};
}

void Sampler::index_heap(const ocs_heap_key& key, std::uint32_t index) {
  if (bpf_map_update_elem(bpf_map__fd(programs_->maps.heap_indexes), &key, &index, BPF_ANY) != 0)
    throw Error("too many threads are being watched");
}

void Sampler::forget_heap(const ocs_heap_key& key) {
  bpf_map_delete_elem(bpf_map__fd(programs_->maps.heap_indexes), &key);
}

void Sampler::count_waits(Time from, Time until) {
  programs_->bss->waits_until = until;
  programs_->bss->waits_from = from;
}

std::vector<ocs_thread> Sampler::list_threads() const {
  const Fd iterator(bpf_iter_create(bpf_link__fd(programs_->links.list_threads)));
  check(iterator ? 0 : -1, "list the threads");
  std::vector<ocs_thread> threads;
  // The kernel gives up for the moment after very many tasks that have no output.
  for (ssize_t size = 1; size > 0 || (size < 0 && errno == EAGAIN);) {
    ocs_thread thread{};
    size = read(iterator.get(), &thread, sizeof thread);
    if (size == sizeof thread) threads.push_back(thread);
  }
  return threads;
}

int Sampler::fd() const { return bpf_map__fd(programs_->maps.ring); }

int Sampler::on_record(void* self, void* data, std::size_t size) {
  auto& sampler = *static_cast<Sampler*>(self);
  try {
    sampler.handle_record_({static_cast<const std::byte*>(data), size});
    return sampler.now() < sampler.drain_until_ ? 0 : -1;
  } catch (...) {
    sampler.failure_ = std::current_exception();
    return -1;
  }
}

bool Sampler::drain() {
  drain_until_ = now() + 5 * kMillisecond;
  const bool emptied = ring_buffer__consume(ring_.get()) >= 0;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return emptied;
}

ocs_counters Sampler::counters() const { return programs_->bss->counters; }

ocs_speed_probe Sampler::calibration() const { return programs_->bss->speed_probe; }

std::uint64_t Sampler::mapped_bytes() const {
  return pool_.peak_bytes() + heaps().size_bytes() + 2 * programs_->rodata->ring_bytes;
}

std::uint64_t Sampler::map_bytes() const {
  std::uint64_t total = pool_.peak_bytes();
  for (const bpf_map* map = nullptr;
       (map = bpf_object__next_map(programs_->obj, map)) != nullptr;) {
    // Before Linux 6.4 the kernel's own figure leaves out the ring buffer.
    const auto charged = proc::field(
        proc::read_file(fmt::format("/proc/self/fdinfo/{}", bpf_map__fd(map))), "memlock");
    total += std::max<std::uint64_t>(std::stoull("0" + charged), bpf_map__max_entries(map));
  }
  return total;
}

std::map<std::string, std::uint32_t> Sampler::verified_instructions() const {
  std::map<std::string, std::uint32_t> counts;
  for (bpf_program* program = nullptr;
       (program = bpf_object__next_program(programs_->obj, program)) != nullptr;) {
    bpf_prog_info info{};
    std::uint32_t size = sizeof info;
    if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0) {
      counts[bpf_program__name(program)] = info.verified_insns;
    }
  }
  return counts;
}

}  // namespace ocs
