// Finds the peak and the fastest growth of the resident size in a profile's counters.
#pragma once

#include "symbolizer/base/time.h"
#include "symbolizer/model/profile.h"

namespace ocs {

struct Level {
  Time time;
  std::int64_t bytes;
};

// Returns the sizes that a track's counter went through, from its first reading on.
[[nodiscard]] std::vector<Level> levels_of(const Profile& profile, const Track& track,
                                           std::string_view counter);

struct MemoryPeak {
  const Track* track;
  Level resident;
  std::optional<std::int64_t> heap_bytes{};  // The size of the major heap at that time.
};

struct MemoryGrowth {
  const Track* track;
  Time from;
  Time to;
  std::int64_t bytes;
};

// The next two functions look at the time from `from` to `to`, in the tracks that have a process.
[[nodiscard]] std::optional<MemoryPeak> find_memory_peak(const Profile& profile, Time from = 0,
                                                         Time to = kForever);
// Returns the largest growth within a tenth of that time, or between two readings, if it is
// noticeable.
[[nodiscard]] std::optional<MemoryGrowth> find_memory_growth(const Profile& profile, Time from,
                                                             Time to);

}  // namespace ocs
