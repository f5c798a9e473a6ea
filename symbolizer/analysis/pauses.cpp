#include "symbolizer/analysis/pauses.h"

#include <map>

#include "symbolizer/base/time.h"

namespace ocs {
namespace {

// A thread can lose its CPU for this long in the middle of a pause.
constexpr Time kLongestGap = 25 * kMillisecond;
// Ticks come at random gaps, which are hardly ever longer than this many intervals.
constexpr std::uint64_t kLongestGapIntervals = 8;

// The innermost call from OCaml code.
struct Entry {
  std::uint32_t call = 0;  // Each call has a number of its own.
  FunctionId function = kNone<FunctionId>;
  // It is a call of the Gc module, and so one pause through all its phases.
  bool is_requested = false;
  bool is_compaction = false;
};

SparseTable<StackId, Entry> entries_of(const Profile& profile) {
  std::uint32_t calls = 0;
  return fold_stacks(profile, Entry{}, [&](Entry entry, FrameId id) {
    const Frame& frame = profile.frames[id];
    const std::string_view name = profile.functions[frame.function].name;
    if (frame.category == Category::kOCaml && !name.starts_with("caml_"))
      entry = {++calls, frame.function};
    entry.is_compaction |= name == "caml_gc_compaction";
    entry.is_requested |=
        entry.is_compaction || name == "caml_gc_full_major" || name == "caml_gc_major";
    return entry;
  });
}

// The samples of one pause so far.
struct Stretch {
  Entry entry;
  GcPhase phase = GcPhase::kDomainSync;  // This is the most telling one.
  std::uint64_t samples = 0;
  Time start = 0;
  Time end = 0;

  [[nodiscard]] const char* kind() const {
    if (entry.is_compaction || phase == GcPhase::kCompaction) return "compaction";
    if (phase == GcPhase::kDomainSync) return "domain sync";
    return phase == GcPhase::kMinor && !entry.is_requested ? "minor" : "major";
  }
};

}  // namespace

std::vector<GcPause> find_pauses(const Profile& profile) {
  const Grouping phases = by_gc_phase(profile);
  const auto entries = entries_of(profile);
  const Time longest_gap =
      std::max(kLongestGap, saturating_product(kLongestGapIntervals, profile.interval_ns));
  std::vector<GcPause> pauses;
  for (const Track& track : profile.has_times() ? profile.tracks : std::span<const Track>()) {
    const auto close = [&](Stretch& stretch) {
      const FunctionId function = stretch.entry.function;
      if (stretch.samples > 1) {
        pauses.push_back({&track, stretch.start, stretch.end - stretch.start, stretch.kind(),
                          function == kNone<FunctionId> ? "[no OCaml caller]"
                                                        : profile.functions[function].name});
      }
      stretch = {};
    };
    std::map<std::uint32_t, Stretch> by_thread;
    for (const Sample& sample : track.series[kCpuTime.series]) {
      Stretch& stretch = by_thread[sample.tid];
      const Entry& entry = entries[sample.stack];
      const GroupId group = phases.owners[sample.stack].innermost;
      const auto phase =
          group == kNone<GroupId> ? GcPhase::kDomainSync : static_cast<GcPhase>(group);
      const Time reach = saturating_product(sample.weight, profile.interval_ns) / 2;
      // Outside the Gc module, a change between minor and major work is most likely another entry.
      const bool switches = std::max(phase, stretch.phase) != GcPhase::kDomainSync &&
                            !entry.is_requested &&
                            (phase == GcPhase::kMinor) != (stretch.phase == GcPhase::kMinor);
      const bool inside = group != kNone<GroupId> || entry.is_requested;
      if (!inside || switches || entry.call != stretch.entry.call ||
          sample.time > stretch.end + reach + longest_gap)
        close(stretch);
      if (!inside) continue;
      // A file has microseconds, and its pauses should be those of the recording.
      const Time time = sample.time / 1000 * 1000;
      if (stretch.samples++ == 0) stretch.start = time - std::min(time, reach);
      if (phase != GcPhase::kDomainSync && stretch.phase != GcPhase::kCompaction)
        stretch.phase = phase;
      stretch.entry = entry;
      stretch.end = time + reach;
    }
    for (auto& [tid, stretch] : by_thread) close(stretch);
  }
  std::ranges::stable_sort(pauses, std::greater{}, &GcPause::duration);
  return pauses;
}

}  // namespace ocs
