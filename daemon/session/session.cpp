#include "daemon/session/session.h"

#include "daemon/estimator/speed_probe.h"
#include "daemon/linux/requirements.h"
#include "daemon/log/log.h"
#include "daemon/session/caveats.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

constexpr Time kPollInterval = 100 * kMillisecond;
constexpr Time kCleanUpInterval = 250 * kMillisecond;
constexpr Time kSweepInterval = 2 * kSecond;
constexpr Time kEarlyNamingDelay = 500 * kMillisecond;
// A command starts after this long in any case, and its first samples are walked late. A small
// program that is not in the cache can take half of this on a slow machine.
constexpr Time kCommandTimeout = 500 * kMillisecond;
constexpr Time kLoadTimeout = 20 * kSecond;
// How long a batch waits for tables, and then for names, in the order of BatchKind.
constexpr std::array kBatchTimeouts = {kSecond / 2, 4 * kSecond, kLoadTimeout};

std::span<std::uint32_t> table_words(std::span<std::uint32_t> pool, const Settings& settings) {
  return pool.first(std::min<std::size_t>(pool.size() - DeferredUnwinder::kReservedWords,
                                          settings.table_kib * std::size_t{256}));
}

}  // namespace

Session::Session(Settings settings, const std::string& program)
    : settings_(std::move(settings)),
      timer_(settings_.frequency),
      sampler_(settings_, [this](Bytes record) { handle_record(record); }),
      code_(settings_, table_words(sampler_.pool().words(), settings_), sampler_.pool(),
            batch_.stacks, std::bind_front(&Sampler::name_kernel_address, &sampler_)),
      pipeline_(settings_, sampler_, code_.files, code_.pool, sampler_.pool().words(), batch_) {
  if (!program.empty()) code_.files.preload_program(program);
  sampler_.load();
  timer_.listen();
  if (settings_.series[SeriesId::kAllocation])
    allocations_.emplace(settings_, sampler_, pipeline_.processes);
  log::debug("the BPF programs are loaded");
  if (!allocations_ && !settings_.series[SeriesId::kWait] && !settings_.one_moment) return;
  try {
    require_readable_memory(!program.empty());
  } catch (const Error& obstacle) {
    log::warning(obstacle);
  }
}

void Session::follow_command(Pid child) {
  pipeline_.processes.expect(child);
  // A heap is watched only once its program has been read, and that cannot be made up for later.
  wait_for_tables(created_at_ + (allocations_ ? kLoadTimeout : kCommandTimeout));
}

void Session::follow_running(std::span<const Pid> roots) {
  // A child that is forked during a pass is either followed by the kernel or found by the next.
  std::set<Pid> adopted = {static_cast<Pid>(getpid())};
  for (std::vector<Pid> found(roots.begin(), roots.end()); !found.empty();) {
    for (const Pid pid : std::exchange(found, {})) {
      if (adopted.insert(pid).second && pipeline_.processes.find(pid, kForever) == nullptr)
        pipeline_.processes.adopt(pid);
    }
    const auto tree = proc::process_tree();
    read_events();
    for (const auto& [parent, child] : tree) {
      const bool is_ours = parent != static_cast<Pid>(getpid()) && adopted.contains(parent);
      if (is_ours && !settings_.one_moment && !adopted.contains(child)) {
        sampler_.follow(child, false);
        found.push_back(child);
      }
    }
  }
  wait_for_tables(now() + kLoadTimeout);
}

void Session::follow_all() {
  for (const Pid pid : proc::all_processes()) pipeline_.processes.adopt(pid);
  wait_for_tables(now() + kLoadTimeout);
}

void Session::wait_for_tables(Time deadline) {
  work({}, 0);
  while (code_.loader.busy() && now() < deadline) work({}, deadline);
}

void Session::start() {
  timer_.start(sampler_.timer_program());
  batch_.start = pipeline_.start = now();
  stage_ = Stage::kSampling;
  cpu_check_.watch_new_processes();
  if (settings_.series[SeriesId::kWait]) sampler_.count_waits(pipeline_.start, kForever);
  if (settings_.one_moment) sample_each_thread();
}

// A thread that runs is sampled by the timer. One with a very deep stack is thinned, and takes
// longer.
void Session::sample_each_thread() {
  for (const Time deadline = now() + 5 * kSecond; now() < deadline;
       work({}, now() + settings_.interval())) {
    std::set<Pid> sampled;
    for (const auto& [process, threads] : batch_.processes) {
      for (const auto& [tid, thread] : threads) sampled.insert(tid);
    }
    if (waiting_.sample(pipeline_.start, now(), sampled) == 0) return;
  }
  log::warning(Error("some threads could not be sampled, and are missing", "try again"));
}

// The service wakes up less often, so that it costs nothing on an idle machine.
Time Session::stretch(Time interval) const {
  if (!settings_.in_background) return interval;
  return timer_.running() || pipeline_.processes.has_unpublished() ? 20 * interval : 50 * interval;
}

bool Session::work(std::span<const int> others, Time deadline) {
  Processes& processes = pipeline_.processes;
  std::vector<int> watched = timer_.sideband.fds();
  watched.insert(watched.end(), {sampler_.fd(), code_.loader.fd()});
  watched.insert(watched.end(), others.begin(), others.end());
  const Time longest = processes.has_unpublished() ? kMillisecond : stretch(kPollInterval);
  deadline = std::min(
      {deadline, now() + longest, timer_.due(), allocations_ ? allocations_->due() : kForever});
  wait_for_input(watched, timer_.sideband.has_backlog() ? 0 : deadline);

  timer_.work();
  read_events();
  if (code_.loader.collect()) pipeline_.retry();
  processes.publish();
  ring_is_empty_ = sampler_.drain();
  if (allocations_) allocations_->work();
  if (!settings_.in_background) footprints_.record_resident();
  if (ring_is_empty_ && now() >= next_clean_up_) clean_up();
  processes.publish();
  if (settings_.in_background && stage_ != Stage::kPreparing) {
    if (processes.any_of_interest()) last_interest_ = now();
    // Restarting for each short process would put every first tick a whole interval after its
    // start.
    timer_.run(now() < last_interest_ + kSecond);
  }
  if (timer_.running()) {
    cpu_check_.watch_new_processes();
  } else {
    cpu_check_.forget_readings();
  }
  return stage_ != Stage::kLostCpus;
}

void Session::handle_record(Bytes record) {
  const auto header = ByteReader(record).read<ocs_header>();
  if (header.time > pipeline_.processes.known_to()) {
    read_events();
    pipeline_.processes.publish();
  }
  if (allocations_ && (header.type == OCS_RECORD_PROMOTION || header.type == OCS_RECORD_DEATH))
    return allocations_->note_block(record);
  if (header.type == OCS_RECORD_OUTPUT) return output_.add(record);
  if (waiting_.has_counted(header) && header.type == OCS_RECORD_SAMPLE) return;
  pipeline_.add(record, [&](const Walk& walk) {
    if (allocations_) allocations_->note_sample(walk);
    footprints_.note_sample(walk);
  });
  if (header.type != OCS_RECORD_EXIT) return;
  output_.end_flood(header.pid);
  if (stage_ != Stage::kPreparing) cpu_check_.compare_exited(ByteReader(record).read<ocs_exit>());
}

void Session::clean_up() {
  const Time time = now();
  next_clean_up_ = time + stretch(kCleanUpInterval);
  pipeline_.forget_old();
  // A process whose records were all lost would stay in the kernel's maps for good.
  if (time >= next_sweep_) {
    for (const Pid pid : sampler_.followed()) {
      if (!pipeline_.processes.is_alive(pid) && !proc::exists(pid)) sampler_.forget(pid, time);
    }
    next_sweep_ = time + kSweepInterval;
  }
  code_.pool.reclaim(time);
  if (code_.files.trim()) pipeline_.processes.republish_waiting();
  if (timer_.cpus_have_changed()) follow_cpus();
  // The first names from a file cost the most, as its debug file is read, so they are not left to
  // the end.
  if (stage_ == Stage::kSampling && time > pipeline_.start + kEarlyNamingDelay) {
    stage_ = Stage::kNamingEarly;
    code_.request_names();
  }
}

void Session::follow_cpus() {
  // The service has given up the privilege to open events, and starts a new session.
  if (settings_.in_background) {
    stage_ = Stage::kLostCpus;
    return;
  }
  ProcessEvents last = timer_.sideband.drain();
  timer_.reopen();
  last.lost_from = std::min(last.lost_from, last.complete_to);
  pipeline_.processes.apply(last);
}

void Session::catch_up(Time deadline) {
  const Time start = now();
  work({}, 0);
  while ((!ring_is_empty_ || (pipeline_.unwinder.oldest() < start && code_.loader.busy())) &&
         now() < deadline)
    work({}, ring_is_empty_ ? deadline : 0);
}

Batch Session::start_new_batch() {
  Batch batch = pipeline_.aggregator.take();
  batch.end = batch_.start = now();
  batch.unix_offset = to_unix(0);
  batch.interval = settings_.interval();
  return batch;
}

Batch Session::take_batch(BatchKind kind) {
  const Time start = now();
  const Time timeout = kBatchTimeouts.at(static_cast<std::size_t>(kind));
  if (kind != BatchKind::kRoutine) catch_up(start + timeout);
  if (kind == BatchKind::kLast) pipeline_.unwinder.give_up();
  footprints_.read_heap_sizes();
  FrameNames& names = code_.names;
  code_.request_names();
  names.start_batch(behind_ == Behind::kNaming);
  Batch batch = start_new_batch();
  const Time deadline = now() + timeout;
  while (names.busy() && now() < deadline) work({}, deadline);
  behind_ = pipeline_.unwinder.oldest() < start ? Behind::kWalking : Behind::kNo;
  if (kind != BatchKind::kLast && names.busy() &&
      pipeline_.aggregator.take_back(batch, [&](FrameKey key) { return names.is_pending(key); })) {
    behind_ = Behind::kNaming;
  }
  names.describe(batch);
  return batch;
}

Statistics Session::statistics() const {
  return {.tally = tally(),
          .kernel = sampler_.counters(),
          .interval = settings_.interval(),
          .overhead_budget = settings_.max_overhead_percent / 100,
          .processes = batch_.processes.size(),
          .unexamined_processes = pipeline_.processes.unexamined(),
          .event_overflows = timer_.sideband.overflows(),
          .cpu_starts = timer_.cpu_starts(),
          .throttles = timer_.sideband.throttles(),
          .unusable_files = code_.files.unusable(),
          .peak_open_files = code_.files.peak_open(),
          .peak_table_bytes = code_.pool.peak_bytes(),
          .mapped_bytes = sampler_.mapped_bytes(),
          .ocaml_versions = code_.files.ocaml_versions()};
}

std::vector<CpuTimeMismatch> Session::check_cpu_times() {
  cpu_check_.compare_running();
  return cpu_check_.take_mismatches();
}

Recording Session::finish() {
  cpu_check_.compare_running();
  cpu_check_.stop(now());
  timer_.run(false);
  if (allocations_) allocations_->stop();
  stage_ = Stage::kEnded;
  const Time end = now();
  if (settings_.series[SeriesId::kWait]) {
    sampler_.count_waits(pipeline_.start, end);
    wait_for_tables(end + kLoadTimeout);
    waiting_.sample(pipeline_.start, end);
  }
  catch_up(end + kLoadTimeout);
  pipeline_.unwinder.give_up();
  timer_.sideband.listen({});
  log::debug("sampling has ended");

  Statistics totals = statistics();
  output_.finish();
  totals.kernel.dropped_writes = output_.dropped(totals.kernel.dropped_writes);
  totals.duration = end - pipeline_.start;
  // The record of an exit can be lost, so /proc is asked too.
  for (const Pid pid : settings_.all ? std::vector<Pid>() : sampler_.followed())
    totals.running_processes +=
        pipeline_.processes.is_alive(pid) && proc::is_running(pid) ? 1U : 0U;
  totals.map_bytes = sampler_.map_bytes();
  totals.verified_instructions = sampler_.verified_instructions();
  const std::vector<CpuTimeMismatch> mismatches = cpu_check_.take_mismatches();
  totals.cpu_time_mismatches = mismatches.size();
  batch_.figures = figures_of(totals);
  for (const Error& caveat : caveats_of(mismatches)) {
    log::warning(caveat);
    batch_.figures.push_back({kCaveat, Figure::Unit::kText, printable(caveat.what())});
  }
  batch_.machine_speed = machine_speed_of(sampler_.calibration());
  batch_.end = end;
  if (allocations_) totals.allocation = allocations_->finish(batch_);
  code_.files.drop_all();
  while (code_.names.busy()) {
    wait_for_input(std::array{code_.loader.fd()}, kForever);
    code_.loader.collect();
  }
  totals.helpers = code_.loader.usage();
  log::debug("the frames are named");
  Batch batch = start_new_batch();
  batch.end = end;
  code_.names.describe(batch);
  return {std::move(batch), std::move(totals)};
}

}  // namespace ocs
