#include "symbolizer/analysis/collections.h"

#include <functional>
#include <map>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs {
namespace {

// Profiles from ocsampled's first release store no GC activity, so the name is the fallback.
GcPhase phase_of(const Frame& frame, std::string_view name) {
  switch (frame.activity == Activity::kOther ? ocaml::activity_of(name) : frame.activity) {
    case Activity::kMarking:
      return GcPhase::kMarking;
    case Activity::kSweeping:
      return GcPhase::kSweeping;
    case Activity::kCompaction:
      return GcPhase::kCompaction;
    default:
      return GcPhase::kOtherMajor;
  }
}

struct Context {
  std::optional<GcPhase> phase;
  FunctionId trigger = kNone<FunctionId>;
};

SparseTable<StackId, Context> contexts_of(const Profile& profile) {
  const auto step = [&](Context context, FrameId id) -> Context {
    const Frame& frame = profile.frames[id];
    const std::string& name = profile.functions[frame.function].name;
    if (frame.activity == Activity::kDomainSync) return {GcPhase::kDomainSync, context.trigger};
    switch (frame.category) {
      case Category::kKernel:
      case Category::kOther:
        return context;
      case Category::kMinorGc:
        return {GcPhase::kMinor, context.trigger};
      case Category::kMajorGc: {
        const GcPhase phase = phase_of(frame, name);
        const bool inherits = phase == GcPhase::kOtherMajor && context.phase > GcPhase::kMinor &&
                              context.phase < phase;
        return {inherits ? context.phase : phase, context.trigger};
      }
      default:
        const bool is_source = frame.category == Category::kOCaml && !name.starts_with("caml_");
        return {std::nullopt, is_source ? frame.function : context.trigger};
    }
  };
  return fold_stacks(profile, Context{}, step);
}

}  // namespace

Grouping by_gc_phase(const Profile& profile) {
  Grouping grouping{{}, {profile.stacks.size(), kNone<GroupId>}};
  for (const char* name : kGcPhaseNames) grouping.names.add(name);
  for (const auto& [stack, context] : contexts_of(profile)) {
    const GroupId group = context.phase ? static_cast<GroupId>(*context.phase) : kNone<GroupId>;
    grouping.attributions.add(stack, {group});
  }
  return grouping;
}

Collections sum_collections(const Profile& profile, const StackWeights& weights) {
  const auto contexts = contexts_of(profile);
  const auto runtime_frames = fold_stacks(profile, 0, [&](int above, FrameId id) {
    const Category category = profile.frames[id].category;
    return above |
           static_cast<int>(category == Category::kRuntime || category == Category::kMinorGc ||
                            category == Category::kMajorGc);
  });
  Collections collections;
  std::map<std::string_view, GcTime> by_name;
  for (const auto& [stack, weight] : weights) {
    collections.is_measured |= weight.sum != 0 && runtime_frames[stack] != 0;
    const auto [phase, trigger] = contexts[stack];
    if (!phase || weight.sum == 0) continue;
    const auto name = trigger == kNone<FunctionId> ? std::string_view("[no OCaml caller]")
                                                   : profile.functions[trigger].name;
    for (GcTime* time : {&collections.all, &by_name[name]})
      time->phases.at(static_cast<std::size_t>(*phase)) += weight.sum;
  }
  for (const auto& [name, time] : by_name)
    collections.by_trigger.push_back({std::string(name), time.phases});
  std::ranges::stable_sort(collections.by_trigger, std::greater{}, &GcTime::total);
  return collections;
}

}  // namespace ocs
