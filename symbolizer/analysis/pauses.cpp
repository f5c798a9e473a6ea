#include "symbolizer/analysis/pauses.h"

#include <map>

#include "symbolizer/base/time.h"

namespace ocs {
namespace {

// A thread can be preempted for this long in a GC pause without the pause being split in two.
constexpr Time kLongestGap = 25 * kMillisecond;
// The gaps between timer ticks are random, but hardly ever exceed this many sampling intervals.
constexpr std::uint64_t kLongestGapIntervals = 8;

// The innermost OCaml frame of a stack, from which the GC was entered.
struct Entry {
  std::uint32_t call = 0;  // A number that identifies the frame together with all its callers.
  FunctionId function = kNone<FunctionId>;
  // A collection requested through the Gc module counts as one pause through all its phases.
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

// A GC pause to which samples are still being added.
struct OpenPause {
  Entry entry;
  // The phase that names the pause. Compaction overrides all others, and domain sync none.
  GcPhase phase = GcPhase::kDomainSync;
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
    const auto close = [&](OpenPause& pause) {
      const FunctionId function = pause.entry.function;
      if (pause.samples > 1) {
        pauses.push_back({&track, pause.start, pause.end - pause.start, pause.kind(),
                          function == kNone<FunctionId> ? "[no OCaml caller]"
                                                        : profile.functions[function].name});
      }
      pause = {};
    };
    std::map<std::uint32_t, OpenPause> by_thread;
    for (const Sample& sample : track.series[kCpuTime.series]) {
      OpenPause& pause = by_thread[sample.tid];
      const Entry& entry = entries[sample.stack];
      const GroupId group = phases.attributions[sample.stack].innermost;
      const auto phase =
          group == kNone<GroupId> ? GcPhase::kDomainSync : static_cast<GcPhase>(group);
      const Time reach = saturating_product(sample.weight, profile.interval_ns) / 2;
      // Unless the Gc module asked for the collection, a change between minor and major work most
      // likely starts another pause.
      const bool switches = std::max(phase, pause.phase) != GcPhase::kDomainSync &&
                            !entry.is_requested &&
                            (phase == GcPhase::kMinor) != (pause.phase == GcPhase::kMinor);
      const bool inside = group != kNone<GroupId> || entry.is_requested;
      if (!inside || switches || entry.call != pause.entry.call ||
          sample.time > pause.end + reach + longest_gap)
        close(pause);
      if (!inside) continue;
      // Times are cut to microseconds, as in a profile file, so that the file gives the same pauses
      // as the recording.
      const Time time = sample.time / 1000 * 1000;
      if (pause.samples++ == 0) pause.start = time - std::min(time, reach);
      if (phase != GcPhase::kDomainSync && pause.phase != GcPhase::kCompaction) pause.phase = phase;
      pause.entry = entry;
      pause.end = time + reach;
    }
    for (auto& [tid, pause] : by_thread) close(pause);
  }
  std::ranges::stable_sort(pauses, std::greater{}, &GcPause::duration);
  return pauses;
}

}  // namespace ocs
