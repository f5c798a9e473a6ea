#include "daemon/capture/recorder.h"

#include "daemon/capture/export.h"
#include "daemon/terminal/log.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

constexpr Time kPollInterval = 100 * kMillisecond;
constexpr Time kTidyingInterval = 250 * kMillisecond;
constexpr Time kSweepInterval = 2 * kSecond;
// How long a record can be on its way, and an exited process can go without a sample.
constexpr Time kGrace = 500 * kMillisecond;
// A command starts after this long in any case, and its first samples are walked late.
constexpr Time kCommandPatience = 220 * kMillisecond;
constexpr Time kPatience = 20 * kSecond;
// How long a harvest waits for tables, and then for names, in the order of HarvestKind.
constexpr std::array kHarvestTimeouts = {kSecond / 2, 4 * kSecond, kPatience};

std::span<std::uint32_t> table_words(std::span<std::uint32_t> pool, const Settings& settings) {
  return pool.first(std::min<std::size_t>(pool.size() - LateWalks::kReservedWords,
                                          settings.table_kib * std::size_t{256}));
}

}  // namespace

Recorder::Recorder(Settings settings, const std::string& program)
    : settings_(std::move(settings)),
      sampler_(settings_, [this](Bytes record) { handle_record(record); }),
      pool_(table_words(sampler_.pool(), settings_)),
      aggregator_(settings_.recursion),
      loader_(settings_.parser_patience),
      names_(aggregator_.stacks(), loader_, settings_),
      files_(pool_, loader_, settings_.in_background || settings_.only_owner.has_value(),
             [this](const CodeFile& file) { names_.request(file, true); }),
      processes_(settings_, sampler_, files_, pool_),
      late_walks_(sampler_.pool(), processes_, aggregator_),
      cpus_(proc::online_cpus()) {
  if (!program.empty()) preload(program);
  sampler_.load();
  sideband_.listen(cpus_);
  sampler_.open_timers(sideband_.outputs());
  if (settings_.allocations) allocations_.emplace(settings_, sampler_, processes_);
  log::debug("the BPF programs are loaded");
}

void Recorder::preload(const std::string& program) {
  // It will most likely use the same C library as we do.
  for (const CodeMapping& mapping : proc::code_mappings(static_cast<Pid>(getpid()))) {
    for (const char* name : {"/ld-linux", "/libc.so"}) {
      if (mapping.path.find(name) != std::string::npos) files_.preload(mapping.path);
    }
  }
  files_.preload(program);
}

void Recorder::follow_command(Pid child) {
  processes_.expect(child);
  // A heap is watched only once its program has been read, and that cannot be made up for later.
  wait_for_tables(created_at_ + (settings_.allocations ? kPatience : kCommandPatience));
}

void Recorder::follow_running(std::span<const Pid> roots) {
  // A child that is forked during a pass is either followed by the kernel or found by the next.
  std::set<Pid> adopted = {static_cast<Pid>(getpid())};
  for (std::vector<Pid> found(roots.begin(), roots.end()); !found.empty();) {
    for (const Pid pid : std::exchange(found, {})) {
      if (adopted.insert(pid).second && processes_.find(pid, kForever) == nullptr)
        processes_.adopt(pid);
    }
    const auto tree = proc::process_tree();
    read_events();
    for (const auto& [parent, child] : tree) {
      const bool is_ours = parent != static_cast<Pid>(getpid()) && adopted.contains(parent);
      if (is_ours && !adopted.contains(child)) {
        sampler_.follow(child);
        found.push_back(child);
      }
    }
  }
  wait_for_tables(now() + kPatience);
}

void Recorder::follow_all() {
  for (const Pid pid : proc::all_processes()) processes_.adopt(pid);
  wait_for_tables(now() + kPatience);
}

void Recorder::wait_for_tables(Time deadline) {
  work({}, 0);
  while (loader_.busy() && now() < deadline) work({}, deadline);
}

void Recorder::start() {
  names_.start_on_kernel();
  start_ = now();
  sampling_ = true;
  sampler_.run_timers(true);
}

Time Recorder::pace(Time interval) const {
  if (!settings_.in_background) return interval;
  return sampler_.timers_running() || processes_.has_unpublished() ? 20 * interval : 50 * interval;
}

bool Recorder::work(std::span<const int> others, Time deadline) {
  std::vector<int> watched = sideband_.fds();
  watched.insert(watched.end(), {sampler_.fd(), loader_.fd()});
  watched.insert(watched.end(), others.begin(), others.end());
  // Heaps are found from the timer's samples. Once one is watched, its turns wake us often enough.
  const bool seeks_heaps = allocations_ && allocations_->due() == kForever;
  const Time longest = processes_.has_unpublished() ? kMillisecond
                       : seeks_heaps                ? 2 * kMillisecond
                                                    : pace(kPollInterval);
  if (allocations_) deadline = std::min(deadline, allocations_->due());
  wait_for_input(watched, sideband_.has_backlog() ? 0 : std::min(deadline, now() + longest));

  read_events();
  const bool files_changed = loader_.collect();
  if (files_changed) processes_.republish_waiting();
  processes_.publish();
  if (files_changed) {
    late_walks_.retry();
    retry_exits();
  }
  caught_up_ = sampler_.drain();
  if (allocations_) allocations_->work();
  // Records that are still in the ring may need what would be forgotten.
  if (caught_up_ && now() >= next_tidying_) tidy_up();
  processes_.publish();
  if (settings_.in_background && sampling_) {
    if (processes_.any_of_interest()) last_interest_ = now();
    // Restarting for each short process would put every first tick a whole interval after its
    // start.
    sampler_.run_timers(now() < last_interest_ + kSecond);
  }
  return !lost_cpus_;
}

void Recorder::read_events() { processes_.apply(sideband_.drain()); }

void Recorder::handle_record(Bytes record) {
  const auto header = ByteReader(record).read<ocs_header>();
  if (header.time > processes_.known_to()) {
    read_events();
    processes_.publish();
  }
  if (header.type == OCS_RECORD_PROMOTION) return allocations_->note_promotion(header);
  if (header.type == OCS_RECORD_EXIT) {
    handle_exit(ByteReader(record).read<ocs_exit>());
  } else if (header.type == OCS_RECORD_EXEC) {
    processes_.note_exec(header, as_text(ByteReader(record).skip(sizeof header).take(header.size)));
  }
  if (auto walk = assembler_.add(record)) {
    // The kernel distrusts a space that was published in the middle of a fork or an exec, and one
    // that was read from /proc holds only from then on.
    if (walk->status == OCS_TABLE_PENDING || walk->status == OCS_UNKNOWN_CODE)
      processes_.republish(header.pid);
    if (allocations_ && walk->source == OCS_FROM_TIMER) allocations_->note_tick(*walk);
    late_walks_.add(std::move(*walk));
  }
}

void Recorder::handle_exit(const ocs_exit& exit) {
  Process& process = processes_.find_followed(exit.header.pid, exit.header.time);
  process.lifetime->end = process.last_active = exit.header.time;
  process.lifetime->note_owner(exit.header.owner);
  process.lifetime->cpu_ns = exit.cpu_ns;
  process.lifetime->wait_status = static_cast<int>(exit.wait_status);
  undecided_exits_.push_back(exit.header);
  retry_exits();
}

// A run that was too short to be sampled is still listed, once it is known to be wanted.
void Recorder::retry_exits() {
  std::erase_if(undecided_exits_, [&](const ocs_header& exit) {
    Process* process = processes_.find(exit.pid, exit.time);
    const auto verdict =
        process == nullptr ? Processes::Verdict::kIgnored : processes_.judge(*process, exit.time);
    if (verdict == Processes::Verdict::kWanted && start_ != 0 && exit.time >= start_)
      aggregator_.list(process->lifetime);
    return verdict != Processes::Verdict::kUndecided;
  });
}

void Recorder::tidy_up() {
  const Time time = processes_.known_to();
  next_tidying_ = time + pace(kTidyingInterval);
  assembler_.forget_before(time - kGrace);
  processes_.forget_before(std::min(time, late_walks_.oldest()) - kGrace);
  if (time >= next_sweep_) {
    processes_.unfollow_exited();
    next_sweep_ = time + kSweepInterval;
  }
  pool_.reclaim(time);
  if (files_.trim()) processes_.republish_waiting();

  follow_cpus();
  // The first names from a file cost the most, as its debug file is read, so they are not left to
  // the end.
  if (sampling_ && time > start_ + kGrace && !std::exchange(named_early_, true))
    files_.for_each([&](const CodeFile& file) { names_.request(file, false); });
}

void Recorder::follow_cpus() {
  auto cpus = proc::online_cpus();
  if (cpus.empty() || (cpus == cpus_ && !sideband_.has_stopped_cpu())) return;
  if (cpus == cpus_ || !std::ranges::includes(cpus_, cpus)) cpu_starts_++;
  cpus_ = std::move(cpus);
  // The service has given up the privilege to open events, and starts a new recorder.
  lost_cpus_ = settings_.in_background;
  if (lost_cpus_) return;
  Sideband::Batch last = sideband_.drain();
  sideband_.listen(cpus_);
  last.lost_from = std::min(last.lost_from, last.complete_to);
  processes_.apply(last);
  sampler_.open_timers(sideband_.outputs());
}

void Recorder::catch_up(Time deadline) {
  const Time start = now();
  work({}, 0);
  while ((!caught_up_ || (late_walks_.oldest() < start && loader_.busy())) && now() < deadline)
    work({}, caught_up_ ? deadline : 0);
}

Harvest Recorder::harvest(HarvestKind kind) {
  const Time start = now();
  const Time timeout = kHarvestTimeouts.at(static_cast<std::size_t>(kind));
  if (kind != HarvestKind::kRoutine) catch_up(start + timeout);
  if (kind == HarvestKind::kLast) late_walks_.give_up();
  files_.for_each([&](const CodeFile& file) { names_.request(file, false); });
  names_.turn_page(took_back_);
  Harvest harvest = aggregator_.take();
  const Time deadline = now() + timeout;
  while (names_.busy() && now() < deadline) work({}, deadline);
  took_back_ = kind != HarvestKind::kLast && names_.busy() &&
               aggregator_.take_back(harvest, [&](FrameKey key) { return names_.is_pending(key); });
  behind_ = took_back_ || late_walks_.oldest() < start;
  return harvest;
}

Statistics Recorder::statistics() const {
  return {.tally = aggregator_.tally(),
          .kernel = sampler_.counters(),
          .interval = settings_.interval(),

          .overhead_budget = settings_.max_overhead_percent / 100,
          .processes = aggregator_.lifetimes().size(),
          .unexamined_processes = processes_.unexamined(),
          .event_overflows = sideband_.overflows(),
          .cpu_starts = cpu_starts_,
          .throttles = sideband_.throttles(),
          .unusable_files = files_.unusable(),
          .peak_open_files = files_.peak_open(),
          .peak_table_bytes = pool_.peak_bytes(),
          .mapped_bytes = sampler_.mapped_bytes(),
          .ocaml_versions = files_.ocaml_versions()};
}

void Recorder::settle_allocations(Recording& recording) {
  std::vector<std::string> caveats;
  const AllocationTotals& totals = recording.statistics.allocation =
      allocations_->finish(aggregator_.lifetimes(), caveats);
  std::vector<Figure>& figures = recording.profile.figures;
  figures.push_back(
      {"Allocation samples", Figure::Unit::kCount, static_cast<double>(totals.samples)});
  figures.push_back({"Allocation coverage", Figure::Unit::kShare, totals.minor.ratio()});
  figures.push_back({"Promotion coverage", Figure::Unit::kShare, totals.promoted.ratio()});
  for (const std::string& caveat : caveats) {
    log::warning(Error(caveat));
    figures.push_back({kAllocationCaveat, Figure::Unit::kText, printable(caveat)});
  }
}

Recording Recorder::finish() {
  sampler_.run_timers(false);
  if (allocations_) allocations_->stop();
  sampling_ = false;
  const Time end = now();
  catch_up(end + kPatience);
  late_walks_.give_up();
  sideband_.listen({});
  log::debug("sampling has ended");

  Recording recording{.profile = {}, .statistics = statistics()};
  recording.statistics.duration = end - start_;
  if (!settings_.all) recording.statistics.running_processes = processes_.count_running();
  recording.statistics.map_bytes = sampler_.map_bytes();
  recording.statistics.verified_instructions = sampler_.verified_instructions();
  Profile& profile = recording.profile;
  profile.start_unix_ns = to_unix(start_);
  profile.duration_ns = end - start_;
  profile.interval_ns = settings_.interval();
  profile.figures = figures_of(recording.statistics);
  if (allocations_) settle_allocations(recording);
  files_.drop_all();
  while (names_.busy()) {
    wait_for_input(std::array{loader_.fd()}, kForever);
    loader_.collect();
  }
  recording.statistics.helpers = loader_.usage();
  log::debug("the frames are named");
  export_tracks(aggregator_.lifetimes(), export_stacks(aggregator_.stacks(), names_, profile),
                start_, settings_.tracks, profile);
  shorten_recursion(profile, settings_.recursion);
  log::debug("the profile is built");
  return recording;
}

}  // namespace ocs
