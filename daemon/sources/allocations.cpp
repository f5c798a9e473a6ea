#include "daemon/sources/allocations.h"

#include <fmt/core.h>

#include "daemon/log/log.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

constexpr Time kThreadScanInterval = 20 * kMillisecond;
constexpr Time kCounterInterval = 20 * kMillisecond;

// Whether the allocation pointer is in its register. It is if the leaf's caller is OCaml code.
bool is_in_ocaml_code(const Walk& walk) {
  const auto leaf = std::ranges::find_if(
      walk.tokens, [](std::uint64_t token) { return ocs_token_tag(token) != OCS_TAG_KERNEL; });
  return walk.tokens.end() - leaf >= 2 && ocs_token_tag(leaf[1]) > OCS_TAG_REPEAT;
}

}  // namespace

Allocations::Allocations(const Settings& settings, Sampler& sampler, Processes& processes)
    : watching_{sampler, settings.interval(), settings.max_overhead_percent / 100},
      processes_(processes) {
  for (std::uint32_t index = OCS_MAX_HEAPS; index-- > 0;) free_indexes_.push_back(index);
  try {
    watching_.trap_ns = measure_trap();
  } catch (const Error& error) {
    stopped_ = true;
    refusals_.insert(fmt::format("no allocation was sampled on this machine: {}", error.what()));
  }
}

void Allocations::refuse(Target& target, const Error& why) {
  target.refused = true;
  target.other_threads.clear();
  drop_heaps(target, {});
  const std::string text =
      fmt::format("only time is sampled in {}: {}", target.recorded->program, why.what());
  if (refusals_.size() < 10) refusals_.insert(why.hint().empty() ? text : text + "; " + why.hint());
}

void Allocations::add_heap(const Process& process, Target& target, const Walk& walk) {
  const auto state = read_heap_state(std::bind_front(read_memory, walk.header.tid), *target.runtime,
                                     walk.domain_state);
  if (!state) return;
  if (free_indexes_.empty())
    throw Error(fmt::format("over {} heaps are being watched", int{OCS_MAX_HEAPS}));
  if (target.totals.time == 0) {
    target.totals.runtime_minor_collections = state->minor_collections;
    target.totals.runtime_major_collections = state->major_collections;
  }
  // What a domain allocated before we attached does not count as missed.
  if (process.start != 0 || !observations_.readings[target.recorded].empty())
    observations_.unwatched_bytes += process.forked ? 0 : 8 * state->minor();
  target.heaps.try_emplace(walk.domain_state, watching_, *target.runtime, process.pid,
                           walk.domain_state, free_indexes_.back(), *state);
  free_indexes_.pop_back();
  target.next_scan = 0;
}

// OCaml code has Caml_state in a register, and C code often leaves it there.
void Allocations::watch(Process& process, Target& target, const Walk& walk) {
  const Pid thread = walk.header.tid;
  if (!target.runtime) target.runtime = find_runtime(process.space.at(walk.header.time));
  if (!target.runtime) return;
  auto heap = std::ranges::find_if(
      target.heaps, [&](const auto& entry) { return entry.second.has_thread(thread); });
  if (heap == target.heaps.end()) {
    if (!target.heaps.contains(walk.domain_state)) add_heap(process, target, walk);
    heap = target.heaps.find(walk.domain_state);
    if (heap == target.heaps.end()) return;
    target.other_threads.erase(thread);
    heap->second.add_thread(thread);
  }
  if (heap->first == walk.domain_state && is_in_ocaml_code(walk))
    heap->second.note_tick(walk.header.time, walk.young_pointer);
}

void Allocations::note_sample(const Walk& walk) {
  if (walk.series != SeriesId::kCpu) return;
  Process* process = processes_.find(walk.header.pid, walk.header.time);
  if (stopped_ || process == nullptr || process->last_active != kForever || process->ignored)
    return;
  const auto [entry, added] =
      targets_.try_emplace({process->pid, process->start}, Target{process->recorded});
  Target& target = entry->second;
  if (added && !observations_.readings[target.recorded].empty())
    target.totals = observations_.readings[target.recorded].back();
  try {
    if (!target.refused) watch(*process, target, walk);
  } catch (const Error& error) {
    if (proc::exists(walk.header.tid)) refuse(target, error);
  }
}

void Allocations::note_block(Bytes record) {
  const auto sample = ByteReader(record).read<ocs_header>();
  if (sample.type == OCS_RECORD_PROMOTION) {
    observations_.promotions.emplace_back(sample.time, sample.tid);
  } else {
    const auto death = ByteReader(record).read<ocs_death>();
    observations_.lifetimes[{sample.time, sample.pid}] = {death.alive_at, death.dead_at};
  }
}

void Allocations::drop_heaps(Target& target, const std::vector<Pid>& living) {
  for (auto entry = target.heaps.begin(); entry != target.heaps.end();) {
    HeapWatcher& heap = entry->second;
    if (heap.keep_threads(living)) {
      ++entry;
      continue;
    }
    unfollowed_ += heap.unfollowed();
    cost_ns_ += heap.cost_ns();
    heap.add_observations(observations_);
    free_indexes_.insert(free_indexes_.begin(), heap.index());
    entry = target.heaps.erase(entry);
  }
}

void Allocations::scan_threads(Pid pid, Target& target) {
  target.next_scan = now() + kThreadScanInterval;
  std::vector<Pid> living = proc::threads(pid);
  std::ranges::sort(living);
  drop_heaps(target, living);
  std::erase_if(target.other_threads, [&](const auto& entry) {
    return !std::ranges::binary_search(living, entry.first);
  });
  for (const Pid thread : living) {
    if (target.heaps.empty() || target.other_threads.contains(thread) ||
        std::ranges::any_of(target.heaps,
                            [&](const auto& entry) { return entry.second.has_thread(thread); }))
      continue;
    try {
      if (!target.runtime->layout->has_domains()) {
        target.heaps.begin()->second.add_thread(thread);
        continue;
      }
      const auto programs = watching_.sampler.allocation_programs();
      const ocaml::RuntimeSymbols& symbols = target.runtime->symbols;
      std::array breakpoints = {Breakpoint(thread, Breakpoint::On::kExecution,
                                           symbols.after_collection, programs.after_collection),
                                Breakpoint(thread, Breakpoint::On::kExecution,
                                           symbols.after_marking, programs.after_marking)};
      for (Breakpoint& breakpoint : breakpoints) breakpoint.enable(true);
      target.other_threads.emplace(thread, std::move(breakpoints));
    } catch (const Error& error) {
      // The thread has exited, or else its first sample will meet the same error.
      log::debug(error.what());
    }
  }
}

// The last reading is always the latest, and the others are some time apart.
void Allocations::record_counts(Target& target) {
  std::vector<HeapReading>& readings = observations_.readings[target.recorded];
  if (target.totals.time == 0 || (!readings.empty() && readings.back().time == target.totals.time))
    return;
  target.totals.heap = 0;
  for (const auto& [address, heap] : target.heaps) target.totals.heap += 8 * heap.heap_words();
  if (readings.size() >= 2 &&
      readings.back().time < readings[readings.size() - 2].time + kCounterInterval)
    readings.pop_back();
  readings.push_back(target.totals);
}

Time Allocations::due() const {
  Time earliest = kForever;
  for (const auto& [key, target] : targets_) {
    for (const auto& [address, heap] : target.heaps) earliest = std::min(earliest, heap.due());
  }
  // Heaps are found from the timer's samples, which must be read soon until one is watched.
  return earliest == kForever ? now() + 2 * kMillisecond : earliest;
}

void Allocations::work() {
  for (auto entry = targets_.begin(); entry != targets_.end();) {
    auto& [key, target] = *entry;
    const Process* process = processes_.find(key.first, kForever);
    if (process == nullptr || process->start != key.second || process->last_active != kForever) {
      drop_heaps(target, {});
      entry = targets_.erase(entry);
      continue;
    }
    if (!target.heaps.empty() && now() >= target.next_scan) scan_threads(key.first, target);
    for (auto& [address, heap] : target.heaps) heap.work(target.totals);
    record_counts(target);
    ++entry;
  }
}

void Allocations::stop() {
  stopped_ = true;
  for (auto& [key, target] : targets_) {
    for (auto& [address, heap] : target.heaps) heap.read_counts(target.totals);
    record_counts(target);
    drop_heaps(target, {});
  }
  targets_.clear();
}

AllocationTotals Allocations::finish(Batch& batch) {
  std::vector<std::string> caveats(refusals_.begin(), refusals_.end());
  const BlockLifetimes lifetimes = std::move(observations_.lifetimes);
  AllocationTotals totals = calibrate_allocations(batch, std::move(observations_), caveats);
  for (const std::string& caveat : add_lifetimes(batch, lifetimes))
    batch.figures.push_back({kLiveBytes.caveat, Figure::Unit::kText, caveat});
  totals.cost_ns = static_cast<std::uint64_t>(cost_ns_);
  if (unfollowed_ * 100 > totals.samples)
    caveats.push_back(fmt::format(
        "{} samples could not be followed through a collection, and count as not promoted",
        unfollowed_));
  if (const auto lost = watching_.sampler.counters().lost_allocations)
    caveats.push_back(fmt::format("{} allocation samples were lost to a full buffer", lost));
  if (totals.watched_processes != 0) {
    batch.figures.push_back(
        {"Allocation samples", Figure::Unit::kCount, static_cast<double>(totals.samples)});
  }
  for (const auto& [label, coverage] :
       {std::pair("Allocation coverage", totals.minor), {"Promotion coverage", totals.promoted}}) {
    if (coverage.counted != 0)
      batch.figures.push_back({label, Figure::Unit::kShare, coverage.ratio()});
  }
  for (const std::string& caveat : caveats) {
    log::warning(Error(caveat));
    batch.figures.push_back(
        {kSeries[SeriesId::kAllocation].caveat, Figure::Unit::kText, printable(caveat)});
  }
  return totals;
}

}  // namespace ocs
