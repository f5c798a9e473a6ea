#include "daemon/model/memory_counters.h"

namespace ocs {

std::vector<Counter> counters_of(const RecordedProcess& process) {
  std::vector<Counter> counters;
  const auto add = [&](Counter counter, std::uint64_t MemoryReading::*member) {
    if (std::ranges::count(process.counters, counter.name, &Counter::name) != 0) return;
    std::int64_t last = 0;
    std::optional<Time> plateau_end;
    for (const MemoryReading& reading : process.memory) {
      const auto value = static_cast<std::int64_t>(reading.*member);
      if (value == 0) continue;
      if (value == last && !counter.is_rate) {
        plateau_end = reading.time;
        continue;
      }
      // Without the end of a plateau, the next change would seem to have taken all of its time.
      if (const auto end = std::exchange(plateau_end, {})) counter.changes.push_back({*end, 0});
      // The Firefox Profiler treats a counter's first change as zero.
      if (last == 0)
        counter.changes.push_back({reading.time - (counter.is_rate ? 0 : kMillisecond), 0});
      // The count of allocation starts afresh if the service has been restarted.
      if (!counter.is_rate || (last != 0 && value >= last))
        counter.changes.push_back({reading.time, value - last});
      last = value;
    }
    if (counter.changes.size() > 1) counters.push_back(std::move(counter));
  };
  add({kResidentCounter, "All of the process that is in memory", 0, true},
      &MemoryReading::resident);
  add({kHeapCounter, "The major heap", 0, true}, &MemoryReading::heap);
  add({kAllocationCounter, "In the minor and major heaps", 0, true, true},
      &MemoryReading::allocated);
  std::ranges::copy(process.counters, std::back_inserter(counters));
  return counters;
}

}  // namespace ocs
