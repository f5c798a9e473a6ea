#include "symbolizer/analysis/collections.h"

#include <functional>
#include <map>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/depth_first.h"

namespace ocs {
namespace {

// Of a function that runs under the major collector.
GcPhase phase_of(std::string_view name) {
  if (starts_with_any(name, {"caml_compact_heap", "do_compaction", "compact_"}) &&
      !name.starts_with("caml_compact_heap_maybe")) {
    return GcPhase::kCompaction;
  }
  if (starts_with_any(name, {"mark", "do_some_marking", "ephe_mark", "caml_darken",
                             "caml_finish_marking", "redarken_chunk"})) {
    return GcPhase::kMarking;
  }
  if (starts_with_any(
          name, {"sweep_slice", "caml_sweep", "pool_sweep", "large_alloc_sweep", "ephe_sweep",
                 "caml_finish_sweeping", "bf_merge_block", "nf_merge_block", "ff_merge_block"})) {
    return GcPhase::kSweeping;
  }
  return GcPhase::kOtherMajor;
}

struct Context {
  std::optional<GcPhase> phase;
  FunctionId trigger = kNone<FunctionId>;
};

}  // namespace

Collections sum_collections(const Profile& profile, const StackWeights& weights) {
  const auto step = [&](Context context, FrameId id) -> Context {
    const Frame& frame = profile.frames[id];
    const std::string& name = profile.functions[frame.function].name;
    switch (frame.category) {
      case Category::kKernel:
      case Category::kOther:
        return context;
      case Category::kMinorGc:
        return {GcPhase::kMinor, context.trigger};
      case Category::kMajorGc: {
        const GcPhase phase = phase_of(name);
        const bool inherits = phase == GcPhase::kOtherMajor && context.phase > GcPhase::kMinor;
        return {inherits ? context.phase : phase, context.trigger};
      }
      default:
        const bool is_source = frame.category == Category::kOCaml && !name.starts_with("caml_");
        return {std::nullopt, is_source ? frame.function : context.trigger};
    }
  };
  const auto contexts = fold_paths(profile.stacks, Context{}, step);

  Collections collections;
  std::map<std::string_view, GcTime> by_name;
  for (const StackId stack : weights.ids()) {
    const auto [phase, trigger] = contexts[stack];
    if (!phase || weights[stack].sum == 0) continue;
    const auto name = trigger == kNone<FunctionId> ? std::string_view("[no OCaml caller]")
                                                   : profile.functions[trigger].name;
    for (GcTime* time : {&collections.all, &by_name[name]})
      time->phases.at(static_cast<std::size_t>(*phase)) += weights[stack].sum;
  }
  for (const auto& [name, time] : by_name)
    collections.by_trigger.push_back({std::string(name), time.phases});
  std::ranges::stable_sort(collections.by_trigger, std::greater{}, &GcTime::total);
  return collections;
}

}  // namespace ocs
