// The kinds of sample, and the measures that --weight offers of them. Everything between the
// sources and the writers loops over these tables, so a new kind of sample is a row here.
#pragma once

#include <array>
#include <cstdint>

#include "symbolizer/model/diagnostic.h"

namespace ocs {

enum class Unit : std::uint8_t { kIntervals, kBytes, kNanoseconds };

// What a sample says of itself beside its value, as bits.
using Labels = std::uint16_t;
constexpr Labels kInMajorHeap = 1;  // The block never was in a minor heap.
constexpr Labels kPromoted = 2;     // The block survived a minor collection.
constexpr Labels kFollowed = 4;     // It has a Life.
constexpr Labels kAliveAtEnd = 8;   // The last whole major cycle of its process found it alive.
// These two depend on the selection, and mark_live sets them.
constexpr Labels kLive = 16;
constexpr Labels kLiveAtPeak = 32;

// What the kernel can tell of a wait. A wait's sample has the time of its end.
enum class WaitCause : std::uint8_t { kIo, kSleep, kChild, kFutex, kCpu, kStopped };
constexpr Labels labels_of(WaitCause cause) {
  return static_cast<Labels>(static_cast<int>(cause) << 8);
}
constexpr WaitCause cause_of(Labels labels) { return static_cast<WaitCause>(labels >> 8); }

struct Series {
  const char* name;    // The history and the protocol use this name.
  const char* option;  // This option records it, unless it is null.
  Unit unit;
  const char* noun;       // Messages call it this.
  const char* help = "";  // The help text of `option`.
  // Diagnostics of this scope apply to the series, beside those that apply to everything.
  DiagnosticScope scope = DiagnosticScope::kEverything;
  // Samples of one stack that are this close may have one cause, and so vary as one.
  std::uint64_t cluster_ns = 0;
  bool skips_runtime = false;  // A sample in the runtime counts for the code that called it.
  // It is counted and not sampled, and its stacks are chains of owners, each of which counts for
  // its root.
  bool is_snapshot = false;
};

enum class SeriesId : std::uint8_t { kCpu, kAllocation, kWait, kRetained };
inline constexpr std::array kSeriesIds = {SeriesId::kCpu, SeriesId::kAllocation, SeriesId::kWait,
                                          SeriesId::kRetained};

template <typename T>
struct BySeries : std::array<T, kSeriesIds.size()> {
  constexpr T& operator[](SeriesId id) { return this->at(static_cast<std::size_t>(id)); }
  constexpr const T& operator[](SeriesId id) const {
    return this->at(static_cast<std::size_t>(id));
  }
};

inline constexpr BySeries<Series> kSeries = {{{
    {"cpu", nullptr, Unit::kIntervals, "time"},
    {"alloc", "alloc", Unit::kBytes, "allocation", "Also sample allocation and promotion",
     DiagnosticScope::kAllocation, 5'000'000, true},
    {"wait", "wall", Unit::kNanoseconds, "wait", "Also sample time off the CPU"},
    {"retained", nullptr, Unit::kBytes, "heap", "", DiagnosticScope::kEverything, 0, false, true},
}}};

// The samples of a series that have all the labels `with`, and none of `without`.
struct Measure {
  const char* name;
  SeriesId series;
  const char* description = "";
  const char* pprof_type = "";
  Labels with = 0;
  Labels without = 0;
  // Diagnostics of this scope apply to the measure, beside those of its series.
  DiagnosticScope scope = DiagnosticScope::kEverything;
  bool adds_cpu_time = false;

  [[nodiscard]] constexpr Unit unit() const { return kSeries[series].unit; }
  [[nodiscard]] constexpr bool is_time() const { return unit() != Unit::kBytes; }
  [[nodiscard]] constexpr bool is_cpu_time() const { return unit() == Unit::kIntervals; }
  [[nodiscard]] constexpr const char* unit_name() const {
    return std::array{"samples", "bytes", "ns"}.at(static_cast<std::size_t>(unit()));
  }
};

inline constexpr Measure kCpuTime{"time", SeriesId::kCpu, "of CPU time", "cpu"};
inline constexpr Measure kWaitTime{"wait", SeriesId::kWait, "off the CPU, over all threads",
                                   "wait"};
inline constexpr Measure kWallTime{"wall",
                                   SeriesId::kWait,
                                   "of wall time, over all threads",
                                   "wall",
                                   0,
                                   0,
                                   DiagnosticScope::kEverything,
                                   true};
inline constexpr Measure kAllocatedBytes{"alloc", SeriesId::kAllocation, "allocated, by estimate",
                                         "alloc_space"};
inline constexpr Measure kPromotedBytes{"promoted", SeriesId::kAllocation, "promoted, by estimate",
                                        "promoted", kPromoted};
inline constexpr Measure kLiveBytes{
    "live", SeriesId::kAllocation,      "alive at the end, by estimate", "inuse_space", kLive,
    0,      DiagnosticScope::kLifetimes};
inline constexpr Measure kPeakBytes{
    "peak", SeriesId::kAllocation,      "alive at the peak, by estimate", "peak_space", kLiveAtPeak,
    0,      DiagnosticScope::kLifetimes};
inline constexpr Measure kRetainedBytes{"retained", SeriesId::kRetained, "reached", "retained"};
inline constexpr std::array kMeasures = {kCpuTime,   kAllocatedBytes, kPromotedBytes,
                                         kLiveBytes, kPeakBytes,      kWaitTime,
                                         kWallTime,  kRetainedBytes};

}  // namespace ocs
