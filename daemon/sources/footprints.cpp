#include "daemon/sources/footprints.h"

#include <sstream>

#include "daemon/linux/clock.h"
#include "daemon/linux/proc.h"
#include "daemon/runtime/runtime.h"

namespace ocs {
namespace {

constexpr Time kResidentInterval = 90 * kMillisecond;
constexpr std::size_t kMaxStates = 256;
constexpr const char* kResident = "Resident memory";

}  // namespace

void Footprints::note_sample(const Walk& walk) {
  const Process* process = processes_.find(walk.header.pid, walk.header.time);
  if (process == nullptr || process->ignored || process->last_active != kForever) return;
  Target& target = targets_[process->pid];
  if (target.recorded != process->recorded) {
    target = {process->recorded};
    if (!reads_heaps_) add_resident(target);
  }
  target.sampled = true;
  if (reads_heaps_ && target.states.size() < kMaxStates) target.states.insert(walk.domain_state);
}

void Footprints::for_each_running(const std::function<void(Process&, Target&)>& visit) {
  for (auto entry = targets_.begin(); entry != targets_.end();) {
    Process* process = processes_.find(entry->first, kForever);
    if (process == nullptr || process->recorded != entry->second.recorded ||
        process->last_active != kForever) {
      entry = targets_.erase(entry);
    } else {
      visit(*process, entry++->second);
    }
  }
}

void Footprints::add_resident(Target& target) {
  std::int64_t pages = 0;
  std::istringstream(proc::read(target.recorded->pid, "statm")) >> pages >> pages;
  const std::int64_t bytes = pages * getpagesize();
  if (bytes == 0 || bytes == target.resident) return;
  std::vector<Counter>& counters = target.recorded->counters;
  auto counter = std::ranges::find(counters, kResident, &Counter::name);
  // The viewer takes the first change for zero.
  if (counter == counters.end()) {
    counter = counters.insert(counter, {kResident,
                                        "All of the process that is in memory",
                                        0,
                                        true,
                                        false,
                                        {{now() - kMillisecond, 0}}});
  }
  std::int64_t before = target.resident;
  // After an exec, the counter goes on from the size of the program before.
  if (before == 0) {
    for (const Counter::Change& change : counter->changes) before += change.amount;
  }
  counter->changes.push_back({now(), bytes - before});
  target.resident = bytes;
}

void Footprints::record_resident() {
  if (now() < next_reading_) return;
  next_reading_ = now() + kResidentInterval;
  for_each_running([](Process&, Target& target) { add_resident(target); });
}

void Footprints::read_heap_sizes() {
  for_each_running([](Process& process, Target& target) {
    if (!std::exchange(target.sampled, false)) return;
    std::optional<ProcessRuntime> runtime;
    try {
      runtime = find_runtime(process.space.at(now()));
    } catch (const Error&) {
      return;  // The heap of an unknown runtime has no size.
    }
    std::uint64_t words = 0;
    std::erase_if(target.states, [&](std::uint64_t address) {
      const auto state =
          runtime ? read_heap_state(std::bind_front(read_memory, process.pid), *runtime, address)
                  : std::nullopt;
      words += state ? state->heap : 0;
      return !state;
    });
    if (words != 0) target.recorded->heap_bytes = 8 * words;
  });
}

}  // namespace ocs
