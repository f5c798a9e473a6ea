#include "daemon/allocation/allocations.h"

#include <fmt/core.h>

#include "daemon/terminal/log.h"

namespace ocs {
namespace {

constexpr Time kCensusInterval = 20 * kMillisecond;
constexpr Time kCounterInterval = 20 * kMillisecond;

// Whether r15 is the allocation pointer: the leaf was called by OCaml code, and so is not the
// collector.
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

void Allocations::refuse(Subject& subject, const Error& why) {
  subject.refused = true;
  subject.bystanders.clear();
  drop_heaps(subject, {});
  const std::string text =
      fmt::format("only time is sampled in {}: {}", subject.lifetime->program, why.what());
  if (refusals_.size() < 10) refusals_.insert(why.hint().empty() ? text : text + "; " + why.hint());
}

void Allocations::add_heap(const Process& process, Subject& subject, const Walk& walk) {
  const auto state = read_heap_state(walk.header.tid, *subject.runtime, walk.domain_state);
  if (!state) return;
  if (free_indexes_.empty())
    throw Error(fmt::format("over {} heaps are being watched", int{OCS_MAX_HEAPS}));
  if (subject.totals.time == 0) {
    subject.totals.runtime_minor_collections = state->minor_collections;
    subject.totals.runtime_major_collections = state->major_collections;
  }
  // A domain that was running when we attached has not been missed.
  if (process.start != 0 || !subject.lifetime->heap.empty())
    subject.lifetime->unwatched_bytes += process.forked ? 0 : 8 * state->minor();
  subject.heaps.try_emplace(walk.domain_state, watching_, *subject.runtime, process.pid,
                            walk.domain_state, free_indexes_.back(), *state);
  free_indexes_.pop_back();
  subject.next_census = 0;
}

// OCaml code has Caml_state in r14, and C code often leaves it there.
void Allocations::watch(Process& process, Subject& subject, const Walk& walk) {
  const Pid thread = walk.header.tid;
  if (!subject.runtime) subject.runtime = find_runtime(process.space.at(walk.header.time));
  if (!subject.runtime) return;
  auto heap = std::ranges::find_if(
      subject.heaps, [&](const auto& entry) { return entry.second.has_thread(thread); });
  if (heap == subject.heaps.end()) {
    if (!subject.heaps.contains(walk.domain_state)) add_heap(process, subject, walk);
    heap = subject.heaps.find(walk.domain_state);
    if (heap == subject.heaps.end()) return;
    subject.bystanders.erase(thread);
    heap->second.add_thread(thread);
  }
  if (heap->first == walk.domain_state && is_in_ocaml_code(walk))
    heap->second.note_tick(walk.header.time, walk.young_pointer);
}

void Allocations::note_tick(const Walk& walk) {
  Process* process = processes_.find(walk.header.pid, walk.header.time);
  if (stopped_ || process == nullptr || process->last_active != kForever || process->ignored)
    return;
  const auto [entry, added] =
      subjects_.try_emplace({process->pid, process->start}, Subject{process->lifetime});
  Subject& subject = entry->second;
  if (added && !subject.lifetime->heap.empty()) subject.totals = subject.lifetime->heap.back();
  try {
    if (!subject.refused) watch(*process, subject, walk);
  } catch (const Error& error) {
    if (proc::exists(walk.header.tid)) refuse(subject, error);
  }
}

void Allocations::drop_heaps(Subject& subject, const std::vector<Pid>& living) {
  for (auto entry = subject.heaps.begin(); entry != subject.heaps.end();) {
    HeapWatcher& heap = entry->second;
    if (heap.keep_threads(living)) {
      ++entry;
      continue;
    }
    unfollowed_ += heap.unfollowed();
    cost_ns_ += heap.cost_ns();
    const auto correction = std::make_shared<const HeapWatcher::Correction>(heap.finish());
    for (const Pid thread : correction->threads) corrections_.emplace(thread, correction);
    free_indexes_.insert(free_indexes_.begin(), heap.index());
    entry = subject.heaps.erase(entry);
  }
}

void Allocations::take_census(Pid pid, Subject& subject) {
  subject.next_census = now() + kCensusInterval;
  std::vector<Pid> living = proc::threads(pid);
  std::ranges::sort(living);
  drop_heaps(subject, living);
  std::erase_if(subject.bystanders, [&](const auto& entry) {
    return !std::ranges::binary_search(living, entry.first);
  });
  for (const Pid thread : living) {
    if (subject.heaps.empty() || subject.bystanders.contains(thread) ||
        std::ranges::any_of(subject.heaps,
                            [&](const auto& entry) { return entry.second.has_thread(thread); }))
      continue;
    try {
      if (!subject.runtime->layout->has_domains()) {
        subject.heaps.begin()->second.add_thread(thread);
        continue;
      }
      subject.bystanders
          .try_emplace(thread, thread, Breakpoint::On::kExecution,
                       subject.runtime->symbols.after_collection,
                       watching_.sampler.allocation_programs().after_collection)
          .first->second.turn(true);
    } catch (const Error& error) {
      // It has exited, or its first sample will bring the same error to light.
      log::debug(error.what());
    }
  }
}

// The last reading is always the latest, and the others are some time apart.
void Allocations::record_counts(Subject& subject) {
  std::vector<HeapReading>& readings = subject.lifetime->heap;
  if (subject.totals.time == 0 ||
      (!readings.empty() && readings.back().time == subject.totals.time))
    return;
  subject.totals.heap = 0;
  for (const auto& [address, heap] : subject.heaps) subject.totals.heap += 8 * heap.heap_words();
  if (readings.size() >= 2 &&
      readings.back().time < readings[readings.size() - 2].time + kCounterInterval)
    readings.pop_back();
  readings.push_back(subject.totals);
}

Time Allocations::due() const {
  Time earliest = kForever;
  for (const auto& [key, subject] : subjects_) {
    for (const auto& [address, heap] : subject.heaps) earliest = std::min(earliest, heap.due());
  }
  return earliest;
}

void Allocations::work() {
  for (auto entry = subjects_.begin(); entry != subjects_.end();) {
    auto& [key, subject] = *entry;
    const Process* process = processes_.find(key.first, kForever);
    if (process == nullptr || process->start != key.second || process->last_active != kForever) {
      drop_heaps(subject, {});
      entry = subjects_.erase(entry);
      continue;
    }
    if (!subject.heaps.empty() && now() >= subject.next_census) take_census(key.first, subject);
    for (auto& [address, heap] : subject.heaps) heap.turn(subject.totals);
    record_counts(subject);
    ++entry;
  }
}

void Allocations::stop() {
  stopped_ = true;
  for (auto& [key, subject] : subjects_) {
    for (auto& [address, heap] : subject.heaps) heap.read_counts(subject.totals);
    record_counts(subject);
    drop_heaps(subject, {});
  }
  subjects_.clear();
}

void Allocations::complete(Pid thread, RawAllocation& allocation) const {
  allocation.promoted = std::ranges::binary_search(promotions_, std::pair(allocation.time, thread));
  for (auto [entry, end] = corrections_.equal_range(thread); entry != end; ++entry) {
    const auto stretches = allocation.in_major_heap ? std::span(entry->second->major)
                                                    : std::span(&entry->second->minor, 1);
    const auto stretch =
        std::ranges::lower_bound(stretches, allocation.time, {}, &HeapWatcher::Stretch::end);
    if (stretch == stretches.end() || allocation.time < stretch->start) continue;
    allocation.bytes = static_cast<std::uint64_t>(
        std::clamp(static_cast<double>(allocation.bytes) * stretch->factor, 1.0, 1e15));
    allocation.stands_for_others = true;
  }
}

AllocationTotals Allocations::finish(std::span<const std::shared_ptr<Lifetime>> lifetimes,
                                     std::vector<std::string>& caveats) {
  std::ranges::sort(promotions_);
  for (const auto& lifetime : lifetimes) {
    for (auto& [tid, thread] : lifetime->threads) {
      for (RawAllocation& allocation : thread.allocations) complete(tid, allocation);
    }
  }
  caveats.insert(caveats.end(), refusals_.begin(), refusals_.end());
  AllocationTotals totals = settle_allocations(lifetimes, caveats);
  totals.cost_ns = static_cast<std::uint64_t>(cost_ns_);
  if (unfollowed_ * 100 > totals.samples)
    caveats.push_back(fmt::format(
        "{} samples could not be followed through a collection, and count as not promoted",
        unfollowed_));
  if (const auto lost = watching_.sampler.counters().lost_allocations)
    caveats.push_back(fmt::format("{} allocation samples were lost to a full buffer", lost));
  return totals;
}

}  // namespace ocs
