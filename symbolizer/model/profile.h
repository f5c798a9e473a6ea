// Defines Profile, which a recording produces and every writer and report reads. A Profile refers
// to nothing outside itself, and all its strings are printable.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/model/allocation_sampling.h"
#include "symbolizer/model/category.h"
#include "symbolizer/model/diagnostic.h"
#include "symbolizer/model/machine_speed.h"
#include "symbolizer/model/memory.h"
#include "symbolizer/model/prefix_tree.h"
#include "symbolizer/model/series.h"
#include "symbolizer/model/source_frame.h"

namespace ocs {

enum class LibraryId : std::uint32_t {};
enum class SymbolId : std::uint32_t {};
enum class FunctionId : std::uint32_t {};
enum class FrameId : std::uint32_t {};
enum class StackId : std::uint32_t {};
enum class TailCallerId : std::uint32_t {};

// The root frame of an incomplete stack has a name that starts with kIncompletePrefix.
constexpr std::string_view kIncompletePrefix = "[incomplete: ";
// kNoStack is the stack of another profiler's sample that has none.
constexpr std::string_view kNoStack = "[incomplete: no stack]";
static_assert(kNoStack.starts_with(kIncompletePrefix));
// In a heap snapshot, what several roots hold together is under a frame that starts with this.
constexpr std::string_view kSharedPrefix = "[shared: ";
// The functions that await an Lwt callback stand between this frame and the callback's function.
constexpr std::string_view kAwaitedBy = "[awaited by]";
// A frame with the file kLabelFile is named by a marker, a command or a thread, and not by code.
constexpr std::string_view kLabelFile = "[label]";
// kNotSampled is the stack of an event loop's turn that has too few samples to name its handler.
constexpr std::string_view kNotSampled = "[not sampled]";
// Only turns of at least kShortestStall are recorded, as shorter ones have too few samples.
constexpr std::uint64_t kShortestStall = 5'000'000;

struct Library {
  std::string path;
  std::string build_id;
};

struct NativeSymbol {
  LibraryId library;
  AddressRange range;
  std::string name;
};

struct Function {
  std::string name;
  std::string file{};
  LibraryId library = kNone<LibraryId>;
};

struct Frame {
  FunctionId function;
  Category category = Category::kOther;
  Activity activity = Activity::kOther;
  std::uint8_t inline_depth = 0;
  std::uint32_t line = 0;  // `line` is 0 if unknown.
  std::uint32_t column = 0;
  SymbolId symbol = kNone<SymbolId>;
  std::uint32_t address = 0;  // `address` is relative to the library of `symbol`.
  // The caller's instruction calls `tail_caller`, and not this frame's function. So that function
  // ran first, and has left the stack by a tail call.
  TailCallerId tail_caller = kNone<TailCallerId>;
  bool calls_closure = false;  // The frame's call does not show which function it enters.
};

// A Lifetime bounds the lifetime of a sampled block, as the GC reveals deaths only once a major
// cycle.
struct Lifetime {
  // `proven_ms` is the age at which the block was last known to be alive.
  std::uint32_t proven_ms = 0;
  // `longest_ms` is the age by which the block was dead, or its process or the recording had ended.
  std::uint32_t longest_ms = 0;
};

template <typename Id>
struct BasicSample {
  std::uint64_t time;
  std::uint64_t weight;  // `weight` is in the unit of the sample's series.
  Id stack;
  Labels labels = 0;
  Lifetime life{};
  // In a track that merges many processes, `run` indexes Track::runs and `tid` is the thread's id.
  // If a file lacks these columns, its samples get a `run` that is out of range.
  std::uint32_t run = 0;
  std::uint32_t tid = 0;
  std::uint32_t stratum = 0;  // For live bytes, an index in AllocationSampling::strata.
};
// A Sample's time, like every time in a Profile, is in nanoseconds since the profile's start.
using Sample = BasicSample<StackId>;

// A Marker is a span of a process's time, named by a line that the process printed.
struct Marker {
  std::uint64_t start;
  std::uint64_t end;
  std::string text;
};

// A Run describes one process, from its start to its end.
struct Run {
  std::string command;
  std::uint32_t pid = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::optional<std::uint64_t> cpu_ns{};
  std::string outcome{};
  std::optional<CollectorState> collector{};
  std::vector<Marker> markers{};  // `markers` are in time order, and do not overlap.
  // The earlier programs of the process that are fronts for it, as Rocq's coqc is for rocqworker.
  std::vector<std::string> launchers{};
};

// A Track holds the samples of one thread, or of all the threads of many merged processes.
struct Track {
  std::string name;
  std::string process_name;
  std::string pid;  // The viewer shows tracks with the same `pid` together.
  std::string tid;
  bool main = false;
  std::uint64_t start = 0;
  std::optional<std::uint64_t> end{};
  BySeries<std::vector<Sample>> series{};  // The samples of each series are in time order.
  std::vector<Run> runs{};

  // Returns the process that a sample came from. Only a main thread's track and a merged track have
  // runs, so any other gives null.
  [[nodiscard]] const Run* run_of(const Sample& sample) const {
    return sample.run < runs.size() ? &runs[sample.run] : nullptr;
  }
  [[nodiscard]] bool is_merged() const { return !pid.empty() && (pid[0] < '0' || pid[0] > '9'); }
};

// A Counter is a quantity over time, such as the heap size of a track's processes.
struct Counter {
  struct Change {
    std::uint64_t time;
    std::int64_t amount;
  };
  std::string name;
  std::string description;
  std::uint32_t track = 0;
  bool in_bytes = false;
  // With `is_rate`, the viewer draws each change divided by its time span, and not the running sum.
  bool is_rate = false;
  std::vector<Change> changes{};
};

// Metadata is a fact about a recording, for the viewer's info panel. No code looks it up by label.
struct Metadata {
  enum class Unit { kText, kCount, kShare, kBytes, kMilliseconds };
  std::string label;
  Unit unit;
  std::variant<double, std::string> value;
};

// InstalledLibraries names the top-level OCaml modules that are not the program's own code.
struct InstalledLibraries {
  std::set<std::string, std::less<>> modules{};
  // With `is_guess`, a program's sources were not found, so only well-known libraries are named.
  bool is_guess = false;
};

// Folded stacks have no sampling rate, so a count of 1 is taken for one sample at 999 Hz.
constexpr std::uint64_t kFoldedIntervalNs = 1'000'000'000 / 999;

struct Profile {
  std::string title;
  std::string command;
  std::uint64_t start_unix_ns = 0;
  std::uint64_t duration_ns = 0;
  std::uint64_t interval_ns = 0;
  // In a profile without times, each sample is a sum of samples of this length, or 0 if unknown.
  std::uint64_t summed_sample_ns = 0;
  std::vector<Metadata> metadata;
  std::vector<Diagnostic> diagnostics;
  std::optional<MachineSpeed> machine_speed;
  bool times_turns = false;  // An event loop was watched, so each of its long turns has a sample.
  AllocationSampling sampling;
  std::optional<InstalledLibraries> installed;

  Table<LibraryId, Library> libraries;
  Table<SymbolId, NativeSymbol> symbols;
  Table<FunctionId, Function> functions;
  Table<FrameId, Frame> frames;
  Table<TailCallerId, SourceFrame> tail_callers;  // Each is at the line of its definition.
  PrefixTree<StackId, FrameId> stacks;
  std::vector<Track> tracks;
  std::vector<Counter> counters;

  // A profile read from folded stacks or pprof has no times, and each of its samples is the sum of
  // many.
  [[nodiscard]] bool has_times() const { return duration_ns != 0; }
  [[nodiscard]] bool is_rate_assumed() const { return !has_times() && summed_sample_ns == 0; }
  [[nodiscard]] bool has_samples(SeriesId id) const {
    return std::ranges::any_of(tracks,
                               [&](const Track& track) { return !track.series[id].empty(); });
  }
};

// Visits the stack of every sample of every series.
template <typename Visit>
void for_each_stack(Profile& profile, Visit visit) {
  for (Track& track : profile.tracks) {
    for (std::vector<Sample>& samples : track.series) {
      for (Sample& sample : samples) visit(sample.stack);
    }
  }
}

// Multiplies up to INT64_MAX, as weight times interval can overflow in another profiler's file.
[[nodiscard]] inline std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) {
  return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

}  // namespace ocs
