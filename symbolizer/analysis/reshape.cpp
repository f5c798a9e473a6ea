#include "symbolizer/analysis/reshape.h"

#include "symbolizer/analysis/weights.h"
#include "symbolizer/model/depth_first.h"
#include "symbolizer/model/recursion.h"

namespace ocs {

void hide_frames(Profile& profile,
                 const std::function<Visibility(const Frame&, bool is_root)>& visibility_of,
                 std::string_view rest) {
  const auto old = std::exchange(profile.stacks, {});
  struct Path {
    StackId visible = kNone<StackId>;
    FrameId marker = kNone<FrameId>;
    bool is_root = false;
  };
  const auto paths = fold_paths(old, Path{.is_root = true}, [&](Path caller, FrameId id) -> Path {
    const Frame& frame = profile.frames[id];
    if (is_wait(frame.category)) return {profile.stacks.intern(caller.visible, id)};
    const std::string& name = profile.functions[frame.function].name;
    const Visibility visibility = name.starts_with(kIncompletePrefix)
                                      ? Visibility::kShown
                                      : visibility_of(frame, std::exchange(caller.is_root, false));
    if (visibility == Visibility::kHidden) return caller;
    if (visibility == Visibility::kIfFollowed || name == kFoldMarker) return {caller.visible, id};
    if (caller.marker != kNone<FrameId>)
      caller.visible = profile.stacks.intern(caller.visible, caller.marker);
    return {profile.stacks.intern(caller.visible, id)};
  });
  StackId nothing = kNone<StackId>;
  for_each_stack(profile, [&](StackId& stack) {
    stack = paths[stack].visible;
    if (stack != kNone<StackId>) return;
    if (nothing == stack)
      nothing = profile.stacks.intern(
          stack, profile.frames.add({profile.functions.add({std::string(rest)})}));
    stack = nothing;
  });
}

void add_roots(Profile& profile, const SampleNamer& name_of) {
  const auto old = std::exchange(profile.stacks, {});
  std::map<std::string, FrameId> roots;
  std::map<std::pair<FrameId, StackId>, StackId> stacks;
  for (Track& track : profile.tracks) {
    for (std::vector<Sample>& samples : track.series) {
      for (Sample& sample : samples) {
        const auto [root, is_new_root] = roots.try_emplace(name_of(track, sample));
        if (is_new_root)
          root->second =
              profile.frames.add({profile.functions.add({root->first, std::string(kLabelFile)})});
        const auto [stack, is_new] = stacks.try_emplace({root->second, sample.stack});
        if (is_new) {
          std::vector<FrameId> frames = old.path(sample.stack);
          frames.insert(frames.begin(), root->second);
          stack->second = profile.stacks.intern(frames);
        }
        sample.stack = stack->second;
      }
    }
  }
}

void invert(Profile& profile, Measure measure) {
  PrefixTree<StackId, FrameId> inverted;
  Table<StackId, StackId> stacks(profile.stacks.size(), kNone<StackId>);
  for (Track& track : profile.tracks) {
    for (const SeriesId id : kSeriesIds) {
      const bool is_used = id == measure.series || (measure.adds_cpu_time && id == kCpuTime.series);
      if (!is_used) track.series[id].clear();
    }
  }
  for_each_stack(profile, [&](StackId& stack) {
    if (stacks[stack] == kNone<StackId>) {
      std::vector<FrameId> frames = profile.stacks.path(site_of(profile, measure, stack));
      std::ranges::reverse(frames);
      stacks[stack] = inverted.intern(frames);
    }
    stack = stacks[stack];
  });
  profile.stacks = std::move(inverted);
}

}  // namespace ocs
