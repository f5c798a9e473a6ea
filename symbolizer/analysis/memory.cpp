#include "symbolizer/analysis/memory.h"

namespace ocs {
namespace {

// Growth is noticeable from this many bytes, and from this share of the size.
constexpr std::int64_t kLeastGrowthBytes = 1'000'000;
constexpr double kLeastGrowthShare = 0.02;
// A span of growth loses the readings at either end that have less than this share of it.
constexpr double kTrimmedShare = 0.03;

// The last level before `from` is the one at that time.
std::vector<Level> resident_levels(const Profile& profile, const Track& track, Time from, Time to) {
  std::vector<Level> levels;
  for (const Level& level : levels_of(profile, track, kResidentCounter)) {
    if (level.time > to || track.runs.empty()) break;
    if (level.time <= from) levels.clear();
    levels.push_back({std::max(level.time, from), level.bytes});
  }
  return levels;
}

std::int64_t growth_over(std::span<const Level> levels) {
  return levels.empty() ? 0 : levels.back().bytes - levels.front().bytes;
}

std::span<const Level> steepest_span(std::span<const Level> levels, Time longest) {
  std::span<const Level> best;
  for (std::size_t first = 0, last = 1; last < levels.size(); last++) {
    while (first + 1 < last && (levels[last].time - levels[first].time > longest ||
                                levels[first + 1].bytes <= levels[first].bytes))
      first++;
    const std::span<const Level> span = levels.subspan(first, last - first + 1);
    if (growth_over(span) > growth_over(best)) best = span;
  }
  const auto kept =
      static_cast<std::int64_t>((1 - kTrimmedShare) * static_cast<double>(growth_over(best)));
  while (best.size() > 2 && growth_over(best.subspan(1)) >= kept) best = best.subspan(1);
  while (best.size() > 2 && growth_over(best.first(best.size() - 1)) >= kept)
    best = best.first(best.size() - 1);
  return best;
}

}  // namespace

std::vector<Level> levels_of(const Profile& profile, const Track& track, std::string_view counter) {
  std::vector<Level> levels;
  for (const Counter& each : profile.counters) {
    if (each.name != counter || &profile.tracks[each.track] != &track || !levels.empty()) continue;
    std::int64_t bytes = 0;
    for (const auto& [time, amount] : each.changes) {
      // A damaged file's amounts can overflow.
      if (__builtin_add_overflow(bytes, amount, &bytes) || bytes < 0) break;
      if (bytes != 0 || !levels.empty()) levels.push_back({time, bytes});
    }
  }
  return levels;
}

std::optional<MemoryPeak> find_memory_peak(const Profile& profile, Time from, Time to) {
  std::optional<MemoryPeak> peak;
  for (const Track& track : profile.tracks) {
    for (const Level& level : resident_levels(profile, track, from, to)) {
      if (!peak || level.bytes > peak->resident.bytes) peak = {&track, level};
    }
  }
  if (!peak) return peak;
  // A small program can be at its peak before its heap has first been read.
  for (const Level& level : levels_of(profile, *peak->track, kHeapCounter)) {
    if ((level.time <= peak->resident.time || !peak->heap_bytes) && level.bytes != 0)
      peak->heap_bytes = level.bytes;
  }
  return peak;
}

std::optional<MemoryGrowth> find_memory_growth(const Profile& profile, Time from, Time to) {
  const Time end = std::min(to, profile.duration_ns);
  std::optional<MemoryGrowth> growth;
  for (const Track& track : profile.tracks) {
    const std::vector<Level> levels = resident_levels(profile, track, from, to);
    const std::span<const Level> span = steepest_span(levels, (end - std::min(from, end)) / 10);
    const std::int64_t bytes = growth_over(span);
    if (bytes >= (growth ? growth->bytes : kLeastGrowthBytes) &&
        static_cast<double>(bytes) >= kLeastGrowthShare * static_cast<double>(span.back().bytes))
      growth = {&track, span.front().time, span.back().time, bytes};
  }
  return growth;
}

}  // namespace ocs
