#include "daemon/sources/memory_counters.h"

#include "daemon/sources/find_runtime.h"

namespace ocs {
namespace {

constexpr Time kResidentInterval = 90 * kMillisecond;
constexpr std::size_t kMaxStates = 256;
constexpr const char* kResident = "Resident memory";

// Returns the process of a sample, or null if it has ended or is not wanted.
const Process* running_process_of(Processes& processes, const Walk& walk) {
  const Process* process = processes.find(walk.header.pid, walk.header.time);
  return process != nullptr && process->is_sampled() ? process : nullptr;
}

// Visits the entries whose processes still run, and erases the others.
template <typename Watched>
void for_each_running(Processes& processes, std::map<Pid, Watched>& watched, auto visit) {
  for (auto entry = watched.begin(); entry != watched.end();) {
    const Process* process = processes.find(entry->first, kForever);
    if (process == nullptr || process->recorded != entry->second.recorded ||
        !process->is_running()) {
      entry = watched.erase(entry);
    } else {
      visit(*process, entry++->second);
    }
  }
}

}  // namespace

void ResidentMemorySource::on_sample(const Walk& walk) {
  const Process* process = running_process_of(trace().processes, walk);
  if (process == nullptr || watched_[process->pid].recorded == process->recorded) return;
  add_reading(watched_[process->pid] = {process->recorded});
}

Time ResidentMemorySource::poll(Time now) {
  if (now < next_reading_) return kForever;
  next_reading_ = now + kResidentInterval;
  for_each_running(trace().processes, watched_,
                   [&](const Process&, Watched& watched) { add_reading(watched); });
  return kForever;
}

void ResidentMemorySource::add_reading(Watched& watched) const {
  const auto bytes = static_cast<std::int64_t>(host().resident_bytes(watched.recorded->pid));
  if (bytes == 0 || bytes == watched.bytes) return;
  const Time now = host().now();
  std::vector<Counter>& counters = watched.recorded->counters;
  auto counter = std::ranges::find(counters, kResident, &Counter::name);
  if (counter == counters.end()) {
    counter =
        counters.insert(counter, {kResident, "All of the process that is in memory", 0, true});
    // The Firefox Profiler treats a counter's first change as zero.
    counter->changes.push_back({now - kMillisecond, 0});
  }
  std::int64_t before = watched.bytes;
  // After an exec, the counter goes on from the size of the previous program.
  if (before == 0) {
    for (const Counter::Change& change : counter->changes) before += change.amount;
  }
  counter->changes.push_back({now, bytes - before});
  watched.bytes = bytes;
}

void HeapSizeSource::on_sample(const Walk& walk) {
  const Process* process = running_process_of(trace().processes, walk);
  if (process == nullptr) return;
  Watched& watched = watched_[process->pid];
  if (watched.recorded != process->recorded) watched = {process->recorded};
  watched.sampled = true;
  if (watched.states.size() < kMaxStates) watched.states.insert(walk.domain_state);
}

void HeapSizeSource::flush(Batch&, Statistics&) {
  for_each_running(trace().processes, watched_, [&](const Process& process, Watched& watched) {
    if (std::exchange(watched.sampled, false)) read_heap_size(process, watched);
  });
}

void HeapSizeSource::read_heap_size(const Process& process, Watched& watched) const {
  std::optional<ProcessRuntime> runtime;
  try {
    runtime = find_runtime(process.space.at(host().now()));
  } catch (const Error&) {
    return;  // The heap of a runtime with an unknown layout gets no size.
  }
  const ProcessReader read = std::bind_front(&Host::read_memory, &host(), process.pid);
  std::uint64_t words = 0;
  std::erase_if(watched.states, [&](Address address) {
    const auto state = runtime ? read_heap_state(read, *runtime, address) : std::nullopt;
    words += state ? state->heap : 0;
    return !state;
  });
  if (words != 0) watched.recorded->heap_bytes = 8 * words;
}

}  // namespace ocs
