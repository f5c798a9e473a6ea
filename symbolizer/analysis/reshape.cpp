#include "symbolizer/analysis/reshape.h"

#include "symbolizer/analysis/weights.h"
#include "symbolizer/model/depth_first.h"
#include "symbolizer/model/recursion.h"

namespace ocs {

void hide_frames(Profile& profile, const std::function<bool(const Frame&)>& is_hidden) {
  const auto old = std::exchange(profile.stacks, {});
  const auto name_of_frame = [&](FrameId id) -> const std::string& {
    return profile.functions[profile.frames[id].function].name;
  };
  // A "[recursion folded]" frame is kept only if a visible frame follows it. Otherwise all the
  // frames that it stands for are hidden too.
  struct Path {
    StackId visible = kNone<StackId>;
    FrameId marker = kNone<FrameId>;
  };
  const auto paths = fold_paths(old, Path{}, [&](Path caller, FrameId id) -> Path {
    const Frame& frame = profile.frames[id];
    if (is_wait(frame.category)) return {profile.stacks.intern(caller.visible, id)};
    if (is_hidden(frame) && !name_of_frame(id).starts_with(kIncompletePrefix)) return caller;
    if (name_of_frame(id) == kFoldMarker) return {caller.visible, id};
    if (caller.marker != kNone<FrameId>)
      caller.visible = profile.stacks.intern(caller.visible, caller.marker);
    return {profile.stacks.intern(caller.visible, id)};
  });
  StackId nothing = kNone<StackId>;
  for_each_stack(profile, [&](StackId& stack) {
    stack = paths[stack].visible;
    if (stack != kNone<StackId>) return;
    if (nothing == stack)
      nothing =
          profile.stacks.intern(stack, profile.frames.add({profile.functions.add({"[hidden]"})}));
    stack = nothing;
  });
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
