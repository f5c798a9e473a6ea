// A profile, which a recording produces and every writer and report reads. It refers to nothing
// outside itself, and all its strings are printable.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/model/category.h"
#include "symbolizer/model/diagnostic.h"
#include "symbolizer/model/machine_speed.h"
#include "symbolizer/model/prefix_tree.h"
#include "symbolizer/model/series.h"

namespace ocs {

enum class LibraryId : std::uint32_t {};
enum class SymbolId : std::uint32_t {};
enum class FunctionId : std::uint32_t {};
enum class FrameId : std::uint32_t {};
enum class StackId : std::uint32_t {};

// How the root of a stack that does not reach its entry point begins.
constexpr std::string_view kIncompletePrefix = "[incomplete: ";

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
  std::uint32_t line = 0;  // It is 0 if unknown.
  std::uint32_t column = 0;
  SymbolId symbol = kNone<SymbolId>;
  std::uint32_t address = 0;  // It is relative to the symbol's library.
};

// How long a followed block lived. The collector tells that only once in each major cycle.
struct Life {
  std::uint32_t proven_ms = 0;   // It was alive for this long.
  std::uint32_t longest_ms = 0;  // By then it was dead, or its process or the recording had ended.
};

template <typename Id>
struct BasicSample {
  std::uint64_t time;
  std::uint64_t weight;  // It is in the unit of its series.
  Id stack;
  Labels labels = 0;
  Life life{};
  // Where runs share a track, these are the index of its run and the id of its thread. A file of
  // the first release has neither, and its samples have an index that is no run's.
  std::uint32_t run = 0;
  std::uint32_t tid = 0;
};
// In a profile, times are nanoseconds since its start.
using Sample = BasicSample<StackId>;

// A span of a process that a line of its output names.
struct Marker {
  std::uint64_t start;
  std::uint64_t end;
  std::string text;
};

// A marker for a process, from its start to its end.
struct Run {
  std::string command;
  std::uint32_t pid = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::optional<std::uint64_t> cpu_ns{};
  std::string outcome{};
  std::optional<std::uint64_t> heap_bytes{};
  std::vector<Marker> markers{};  // They are in time order, and do not overlap.
};

// One thread, or all the threads of many processes.
struct Track {
  std::string name;
  std::string process_name;
  std::string pid;  // Tracks with the same one are shown together.
  std::string tid;
  bool main = false;
  std::uint64_t start = 0;
  std::optional<std::uint64_t> end{};
  BySeries<std::vector<Sample>> series{};  // Each is in time order.
  std::vector<Run> runs{};

  // This gives a run only for a main or a merged track.
  [[nodiscard]] const Run* run_of(const Sample& sample) const {
    return sample.run < runs.size() ? &runs[sample.run] : nullptr;
  }
  [[nodiscard]] bool is_merged() const { return !pid.empty() && (pid[0] < '0' || pid[0] > '9'); }
};

// A quantity of one process over time.
struct Counter {
  struct Change {
    std::uint64_t time;
    std::int64_t amount;
  };
  std::string name;
  std::string description;
  std::uint32_t track = 0;
  bool in_bytes = false;
  bool is_rate = false;  // Then each change is shown over its time, and not added up.
  std::vector<Change> changes{};
};

// A fact about the recording, which the viewer's info panel shows. No code reads one by its label.
struct Metadata {
  enum class Unit { kText, kCount, kShare, kBytes, kMilliseconds };
  std::string label;
  Unit unit;
  std::variant<double, std::string> value;
};

// Folded stacks have no rate, so a count of 1 is taken for a sample at 999 Hz.
constexpr std::uint64_t kFoldedIntervalNs = 1'000'000'000 / 999;

struct Profile {
  std::string title;
  std::string command;
  std::uint64_t start_unix_ns = 0;
  std::uint64_t duration_ns = 0;
  std::uint64_t interval_ns = 0;
  std::vector<Metadata> metadata;
  std::vector<Diagnostic> diagnostics;
  std::optional<MachineSpeed> machine_speed;

  Table<LibraryId, Library> libraries;
  Table<SymbolId, NativeSymbol> symbols;
  Table<FunctionId, Function> functions;
  Table<FrameId, Frame> frames;
  PrefixTree<StackId, FrameId> stacks;
  std::vector<Track> tracks;
  std::vector<Counter> counters;

  // Folded stacks have no times, and each of their samples is the sum of many.
  [[nodiscard]] bool has_times() const { return duration_ns != 0; }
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

// A foreign file can make weights times intervals as large as it likes.
[[nodiscard]] inline std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) {
  return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

}  // namespace ocs
