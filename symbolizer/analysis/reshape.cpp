#include "symbolizer/analysis/reshape.h"

#include "symbolizer/analysis/weights.h"
#include "symbolizer/model/depth_first.h"

namespace ocs {

void hide_frames(Profile& profile, const std::function<bool(const Frame&)>& is_hidden) {
  const auto old = std::exchange(profile.stacks, {});
  const auto stacks = fold_paths(old, kNone<StackId>, [&](StackId caller, FrameId id) {
    const Frame& frame = profile.frames[id];
    const bool stays = !is_hidden(frame) || is_wait(frame.category) ||
                       profile.functions[frame.function].name.starts_with(kIncompletePrefix);
    return stays ? profile.stacks.intern(caller, id) : caller;
  });
  StackId nothing = kNone<StackId>;
  for_each_stack(profile, [&](StackId& stack) {
    stack = stacks[stack];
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
      if (id != measure.series && !(measure.adds_cpu_time && id == kCpuTime.series))
        track.series[id].clear();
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
