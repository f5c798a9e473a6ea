// The Tracer's set-up: loading the BPF programs, and finding the processes to follow.
#include "daemon/log/log.h"
#include "daemon/sources/series_sources.h"
#include "daemon/tracer/tracer.h"

namespace ocs {
namespace {

// The profiled command starts after this long even without its unwind tables, and its first samples
// get deferred unwinding. On a slow machine, a small uncached program can take half of this time.
constexpr Time kCommandTimeout = 500 * kMillisecond;
// Naming starts this early in a recording, as a file's first names need its debug file to be read,
// which would otherwise delay the end.
constexpr Time kEarlyNamingDelay = 500 * kMillisecond;

std::span<std::uint32_t> table_words(std::span<std::uint32_t> pool, const Settings& settings) {
  return pool.first(std::min<std::size_t>(pool.size() - DeferredUnwinder::kReservedWords,
                                          settings.table_kib * std::size_t{256}));
}

// Returns what every trace needs: the programs that follow processes, and the filters on users.
TraceConfig base_config(const Settings& settings, const Audience& audience) {
  TraceConfig config;
  config.programs = {"on_fork", "before_exec", "on_exec", "on_exit"};
  const auto interval = static_cast<double>(settings.interval());
  config.constants = {
      {"interval_ns", settings.interval()},
      {"budget_ns", static_cast<Time>(interval * settings.max_overhead_percent / 100)},
      {"follow_every_exec", settings.all},
      {"track_owners", audience.serves_others}};
  if (settings.only_user) config.constants["only_user"] = *settings.only_user;
  if (audience.only_owner) config.constants["only_owner"] = *audience.only_owner;
  return config;
}

}  // namespace

Tracer::Tracer(Host& host, Settings settings, NamingOptions naming)
    : host_(host),
      settings_(std::move(settings)),
      pool_(table_words(host.pool_words(), settings_), &host, host.audience().is_all_users()),
      names_(host, queue_, batch_, naming),
      files_(host, pool_, queue_, [this](const CodeFile& file) { names_.request(file, true); }),
      pipeline_(settings_, host.audience(), host, files_, pool_, host.pool_words(), batch_),
      context_{host,
               settings_,
               pipeline_.processes,
               pipeline_.unwinder,
               Random(host.random_seed()),
               host.online_cpus()},
      config_(base_config(settings_, host.audience())) {}

void Tracer::add_series_sources() {
  std::ranges::move(make_series_sources(context_), std::back_inserter(sources_));
}

void Tracer::load(const Target& target) {
  for (const auto& source : sources_) source->configure(config_);
  // A parser reads the command's program while the kernel verifies the BPF programs.
  if (!target.program.empty()) files_.preload_program(target.program);
  host_.load(config_);
  host_.listen(context_.cpus);
  log::debug("the BPF programs are loaded");
  try {
    if (config_.reads_memory) host_.require_readable_memory(!target.program.empty());
  } catch (const Error& obstacle) {
    log::warning(obstacle);
  }
}

// Follows running processes and their descendants, scanning /proc until no new child appears. A
// child forked during a scan is either followed by the BPF fork hook or found by the next scan.
void Tracer::follow_running(std::span<const Pid> roots, Descendants descendants) {
  std::set<Pid> adopted;
  for (std::vector<Pid> found(roots.begin(), roots.end()); !found.empty();) {
    for (const Pid pid : std::exchange(found, {})) {
      if (adopted.insert(pid).second && processes().find(pid, kForever) == nullptr)
        processes().adopt(pid);
    }
    if (descendants == Descendants::kIgnoreExisting) return;
    const std::vector<ProcessLink> tree = host_.process_tree();
    read_process_events();
    for (const auto [parent, child] : tree) {
      if (!adopted.contains(parent) || adopted.contains(child)) continue;
      host_.follow(child, false);
      found.push_back(child);
    }
  }
}

void Tracer::start(const Target& target, Descendants descendants) {
  load(context_.target = target);
  if (settings_.all) {
    for (const Pid pid : host_.all_processes()) processes().adopt(pid);
  } else if (target.child != 0) {
    processes().expect(target.child);
  } else {
    follow_running(target.pids, descendants);
  }
  const bool may_start_early = target.child != 0 && !config_.needs_tables_first;
  wait_for_tables(may_start_early ? created_at_ + kCommandTimeout : host_.now() + kLoadTimeout);

  host_.sleep_until(config_.ready_at);
  batch_.start = pipeline_.start = host_.now();
  early_naming_at_ = pipeline_.start + kEarlyNamingDelay;
  for (const auto& source : sources_) source->start(pipeline_.start);
  sources_due_ = 0;
}

}  // namespace ocs
