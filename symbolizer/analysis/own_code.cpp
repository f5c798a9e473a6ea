#include "symbolizer/analysis/own_code.h"

#include "symbolizer/analysis/collections.h"
#include "symbolizer/analysis/components.h"
#include "symbolizer/analysis/reshape.h"
#include "symbolizer/model/recursion.h"

namespace ocs {
namespace {

// A label at the root, as of an incomplete stack, stands for callers that may be the program's.
bool is_root_label(const Profile& profile, const Frame& frame, bool is_root) {
  return is_root && frame.category == Category::kOther &&
         profile.functions[frame.function].name.starts_with('[');
}

}  // namespace

OwnCode::OwnCode(const Profile& profile)
    : libraries_(profile.installed ? *profile.installed : find_installed_libraries(profile)) {
  for (const Function& function : profile.functions) is_own_.push_back(has(function.name));
}

bool OwnCode::has(std::string_view function) const {
  const std::string_view module = top_module_of(function);
  return !module.empty() && !libraries_.modules.contains(module);
}

std::vector<std::string> OwnCode::modules(const Profile& profile) const {
  std::map<std::string, std::uint64_t> weights;
  for (const Function& function : profile.functions) {
    if (has(function.name)) weights.emplace(top_module_of(function.name), 0);
  }
  const auto innermost = fold_stacks(profile, kNone<FunctionId>, [&](FunctionId above, FrameId id) {
    return has(profile.frames[id]) ? profile.frames[id].function : above;
  });
  for (const auto& [stack, weight] : weigh(profile, default_measure(profile))) {
    if (innermost[stack] != kNone<FunctionId>)
      weights[std::string(top_module_of(profile.functions[innermost[stack]].name))] += weight.sum;
  }
  std::vector<std::string> names;
  names.reserve(weights.size());
  for (const auto& [name, weight] : weights) names.push_back(name);
  std::ranges::stable_sort(names, std::greater{},
                           [&](const std::string& name) { return weights[name]; });
  return names;
}

void credit_own_code(const Profile& profile, const OwnCode& own, Grouping& grouping) {
  const GroupId outside = grouping.names.add(std::string(kOutsideProgram));
  Table<StackId, GroupId> innermost;
  for (const StackId stack : profile.stacks.ids()) {
    const auto [id, parent] = profile.stacks[stack];
    const Frame& frame = profile.frames[id];
    const bool is_root = parent == kNone<StackId>;
    GroupId& group = grouping.last_frames[stack];
    if (!own.has(frame) && !is_root_label(profile, frame, is_root) &&
        !profile.functions[frame.function].name.starts_with(kInferredPrefix))
      group = kNone<GroupId>;
    innermost.add(group != kNone<GroupId> ? group : is_root ? outside : innermost[parent]);
  }
  // A group stays a stack's outermost one only if that stack still has a frame of it.
  Table<GroupId, std::uint32_t> open_frames(grouping.names.size(), 0);
  const auto enter = [&](StackId stack) {
    if (const GroupId group = grouping.last_frames[stack]; group != kNone<GroupId>)
      open_frames[group]++;
    if (!grouping.attributions.contains(stack)) return;
    auto& groups = grouping.attributions[stack];
    groups.innermost = innermost[stack];
    if (groups.outermost != kNone<GroupId> && open_frames[groups.outermost] == 0)
      groups.outermost = groups.innermost;
  };
  const auto leave = [&](StackId stack) {
    if (const GroupId group = grouping.last_frames[stack]; group != kNone<GroupId>)
      open_frames[group]--;
  };
  depth_first(profile.stacks, enter, leave);
}

std::optional<Grouping> by_own_function(const Profile& profile, const OwnCode& own,
                                        const StackWeights& weights) {
  Grouping grouping = by_function(profile);
  credit_own_code(profile, own, grouping);
  std::uint64_t outside = 0;
  for (const auto& [stack, weight] : weights)
    outside +=
        grouping.names[grouping.attributions[stack].innermost] == kOutsideProgram ? weight.sum : 0;
  return outside > total_of(weights).sum / 2 ? std::nullopt : std::optional(std::move(grouping));
}

void keep_own_code(Profile& profile, const OwnCode& own, std::string_view also) {
  const auto visibility_of = [&](const Frame& frame, bool is_root) {
    const std::string& name = profile.functions[frame.function].name;
    if (own.has(frame) || name == also || is_root_label(profile, frame, is_root))
      return Visibility::kShown;
    return name == kAwaitedBy || name == kFoldMarker ? Visibility::kIfFollowed
                                                     : Visibility::kHidden;
  };
  hide_frames(profile, visibility_of, kOutsideProgram);
}

std::map<std::string, Charged> sum_charged(const Profile& profile, const OwnCode& own,
                                           Measure measure, const SampleNamer& row_of) {
  const Grouping phases = by_gc_phase(profile);
  std::map<std::string, Charged> rows;
  for (const Track& track : profile.tracks) {
    for_each_sample(profile, track, measure, [&](const Sample& sample) {
      const StackId site = site_of(profile, measure, sample.stack);
      const Frame& leaf = profile.frames[profile.stacks[site].key];
      if (own.has(leaf)) return;
      const bool collects =
          phases.attributions[site].innermost < GroupId{index_of(GcPhase::kDomainSync)};
      Charged& row = rows[row_of(track, sample)];
      (collects ? row.gc : row.other) += sample.weight;
    });
  }
  return rows;
}

}  // namespace ocs
