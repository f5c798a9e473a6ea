// Defines the series (kinds of sample), and the measures that --weight selects from them. All code
// between the data sources and the writers loops over these tables, so a new kind is one more row.
#pragma once

#include <array>
#include <cstdint>

#include "symbolizer/model/diagnostic.h"

namespace ocs {

enum class Unit : std::uint8_t { kIntervals, kBytes, kNanoseconds, kBlocks };

// Labels are bit flags that describe a sample, beside its weight.
using Labels = std::uint16_t;
constexpr Labels kInMajorHeap = 1;  // The block was allocated directly in the major heap.
constexpr Labels kPromoted = 2;     // The block survived a minor collection.
constexpr Labels kTracked = 4;  // The block's lifetime was tracked, so its sample has a Lifetime.
// The block was alive at the end of its process, or of the recording.
constexpr Labels kAliveAtEnd = 8;
// kLive and kLiveAtPeak depend on which samples are selected, and `mark_live` sets them.
constexpr Labels kLive = 16;
constexpr Labels kLiveAtPeak = 32;
constexpr Labels kCounted = 64;     // The sample's bytes were counted, and are no estimate.
constexpr Labels kInStratum = 128;  // The sample is of live bytes, and has a stratum.
// A turn of an event loop has kStartUnseen if the poll before it was not recorded.
constexpr Labels kStartUnseen = 1 << 11;
// A sample of the series of turns has kWaited, and a WaitCause, if its stack is that of a wait.
constexpr Labels kWaited = 1 << 12;

// A WaitCause is what the kernel can tell of why a thread was off the CPU. The sample of a wait has
// the time at which the wait ended.
enum class WaitCause : std::uint8_t { kIo, kSleep, kChild, kFutex, kCpu, kStopped };
constexpr Labels labels_of(WaitCause cause) {
  return static_cast<Labels>(static_cast<int>(cause) << 8);
}
constexpr WaitCause cause_of(Labels labels) { return static_cast<WaitCause>(labels >> 8 & 7); }

struct Series {
  const char* name;    // `name` identifies the series in the history and the protocol.
  const char* option;  // `option` is the command-line flag that records the series, or null.
  Unit unit;
  const char* noun;       // `noun` is the word for the series in messages.
  const char* help = "";  // `help` is the help text of `option`.
  // Diagnostics of `scope` apply to the series, as do those of kEverything.
  DiagnosticScope scope = DiagnosticScope::kEverything;
  // Samples of one stack within `cluster_ns` are correlated, so they vary as a single event.
  std::uint64_t cluster_ns = 0;
  // With `skips_runtime`, a sample in the OCaml runtime is attributed to the code that called it.
  bool skips_runtime = false;
  // A heap snapshot's series is counted exactly, not sampled. Its stacks are chains of retainers,
  // and a chain's self weight goes to its root.
  bool is_snapshot = false;
};

enum class SeriesId : std::uint8_t {
  kCpu,
  kAllocation,
  kWait,
  kTurn,
  kRetained,
  kResident,
  kBlocks,
  kLiveBytes
};
inline constexpr std::array kSeriesIds = {
    SeriesId::kCpu,      SeriesId::kAllocation, SeriesId::kWait,   SeriesId::kTurn,
    SeriesId::kRetained, SeriesId::kResident,   SeriesId::kBlocks, SeriesId::kLiveBytes};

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
    {"turn", nullptr, Unit::kNanoseconds, "turn"},
    {"retained", nullptr, Unit::kBytes, "heap", "", DiagnosticScope::kEverything, 0, false, true},
    {"resident", nullptr, Unit::kBytes, "resident sizes", "", DiagnosticScope::kEverything, 0,
     false, true},
    {"blocks", nullptr, Unit::kBlocks, "counts of blocks", "", DiagnosticScope::kEverything, 0,
     false, true},
    {"live", nullptr, Unit::kBytes, "live", "", DiagnosticScope::kAllocation, 5'000'000, true},
}}};

// A Measure selects the samples of a series that have all the labels `with` and none of `without`.
struct Measure {
  const char* name;
  SeriesId series;
  const char* description = "";
  const char* pprof_type = "";
  Labels with = 0;
  Labels without = 0;
  // Diagnostics of `scope` apply to the measure, as do those of its series.
  DiagnosticScope scope = DiagnosticScope::kEverything;
  bool adds_cpu_time = false;

  [[nodiscard]] constexpr Unit unit() const { return kSeries[series].unit; }
  [[nodiscard]] constexpr bool is_time() const {
    return unit() == Unit::kIntervals || unit() == Unit::kNanoseconds;
  }
  [[nodiscard]] constexpr bool is_cpu_time() const { return unit() == Unit::kIntervals; }
  [[nodiscard]] constexpr const char* unit_name() const {
    return std::array{"samples", "bytes", "ns", "blocks"}.at(static_cast<std::size_t>(unit()));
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
    "live", SeriesId::kLiveBytes, "alive", "inuse_space", kLive, 0, DiagnosticScope::kLifetimes};
inline constexpr Measure kPeakBytes{
    "peak", SeriesId::kLiveBytes,       "alive at the peak", "peak_space", kLiveAtPeak,
    0,      DiagnosticScope::kLifetimes};
inline constexpr Measure kRetainedBytes{"retained", SeriesId::kRetained, "reached", "retained"};
inline constexpr Measure kResidentBytes{"resident", SeriesId::kResident, "resident", "resident"};
inline constexpr Measure kBlockCount{"blocks", SeriesId::kBlocks, "blocks reached", "blocks"};
inline constexpr std::array kMeasures = {
    kCpuTime,  kAllocatedBytes, kPromotedBytes, kLiveBytes,     kPeakBytes,
    kWaitTime, kWallTime,       kRetainedBytes, kResidentBytes, kBlockCount};

}  // namespace ocs
