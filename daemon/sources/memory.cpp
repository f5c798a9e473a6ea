#include "daemon/sources/memory.h"

#include "daemon/estimator/heap_counter.h"
#include "daemon/sources/find_runtime.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxStates = 256;

}  // namespace

void MemorySource::on_sample(const Walk& walk) {
  const Process* process = trace().processes.find(walk.header.pid, walk.header.time);
  if (process == nullptr || process->ignored || walk.series == SeriesId::kTurn) return;
  Watched& watched = watched_[process->pid];
  if (watched.recorded != process->recorded) watched = {process->recorded};
  watched.is_sampled = true;
  if (watched.states.size() < kMaxStates) watched.states.try_emplace(walk.domain_state);
}

// The kernel knows a process's exact peak, but not its time. That is taken to be the exit if the
// process was at its largest when last read, and otherwise the time of the largest reading.
bool MemorySource::on_record(const ocs_header& header, Bytes record) {
  const Process* process =
      header.type == OCS_RECORD_EXIT ? trace().processes.find(header.pid, header.time) : nullptr;
  if (process == nullptr) return false;
  auto entry = watched_.extract(header.pid);
  const bool is_watched = entry && entry.mapped().recorded == process->recorded;
  if (process->recorded->start == 0 || (!is_watched && header.pid != trace().target.child))
    return false;
  Watched watched = is_watched ? std::move(entry.mapped()) : Watched{process->recorded};
  const std::uint64_t peak = ByteReader(record).read<ocs_exit>().peak_pages * host().page_size();
  if (peak <= watched.highest_resident) return false;
  if (watched.latest.resident == watched.highest_resident) {
    add_reading(watched, header.time, peak);
    return false;
  }
  std::vector<MemoryReading>& readings = readings_[watched.recorded];
  const auto highest =
      std::ranges::find(readings, watched.highest_resident, &MemoryReading::resident);
  if (highest != readings.end()) highest->resident = peak;
  return false;
}

Time MemorySource::poll(Time now) {
  if (now < start_) return kForever;
  const Time early = std::max((now - start_) / 10, 10 * kMillisecond);
  const bool is_early = wakes_early_ && early < interval_;
  if (now >= next_reading_) {
    next_reading_ = now + (is_early ? early : interval_);
    read_sampled();
  }
  return is_early ? next_reading_ : kForever;
}

void MemorySource::read_sampled() {
  std::erase_if(watched_, [&](auto& entry) {
    const Process* process = trace().processes.find(entry.first, kForever);
    return process == nullptr || process->recorded != entry.second.recorded || process->ignored;
  });
  for (auto& [pid, watched] : watched_) {
    const Process& process = *trace().processes.find(pid, kForever);
    if (!std::exchange(watched.is_sampled, false) || !process.is_running()) continue;
    read_heaps(process, watched);
    if (const std::uint64_t resident = host().resident_bytes(pid))
      add_reading(watched, host().now(), resident);
  }
}

void MemorySource::add_reading(Watched& watched, Time time, std::uint64_t resident) {
  watched.latest.time = std::max(time, watched.latest.time);
  watched.latest.resident = resident;
  watched.highest_resident = std::max(watched.highest_resident, resident);
  readings_[watched.recorded].push_back(watched.latest);
}

// The counts grow by each domain's own growth, so that they do not fall when one ends.
void MemorySource::read_heaps(const Process& process, Watched& watched) const {
  const auto runtime = find_known_runtime(process.space.at(host().now()));
  if (!runtime) return;
  const ProcessReader read = std::bind_front(&Host::read_memory, &host(), process.pid);
  const auto allocated = [](const HeapState& state) {
    return state.minor() + growth(state.promoted, state.major);
  };
  CollectorState collector;
  for (auto entry = watched.states.begin(); entry != watched.states.end();) {
    const std::optional<HeapState> state = read_heap_state(read, *runtime, entry->first);
    if (!state) {
      entry = watched.states.erase(entry);
      continue;
    }
    const HeapState before = std::exchange(entry++->second, *state);
    watched.latest.allocated += 8 * growth(allocated(before), allocated(*state));
    watched.promoted_bytes += 8 * growth(before.promoted, state->promoted);
    collector.heap_bytes += 8 * state->heap;
    collector.minor_heap_words = (state->young_end - state->young_start) / 8;
    collector.minor_collections = state->minor_collections;
    collector.major_collections = state->major_collections;
  }
  if (collector.heap_bytes == 0) return;
  collector.promoted_bytes = watched.promoted_bytes;
  collector.space_overhead = read_space_overhead(read, *runtime);
  watched.recorded->heap_bytes = watched.latest.heap = collector.heap_bytes;
  watched.recorded->collector = collector;
}

void MemorySource::flush(Batch& batch, Statistics&) {
  read_sampled();
  for (const SampledProcess& sampled : batch.processes)
    sampled.process->memory = std::move(readings_[sampled.process]);
  readings_.clear();
}

}  // namespace ocs
