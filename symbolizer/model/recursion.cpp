#include "symbolizer/model/recursion.h"

#include "symbolizer/model/depth_first.h"

namespace ocs {
namespace {

FrameId find_or_add_marker(Profile& profile, std::string_view name = kFoldMarker) {
  std::uint32_t index = 0;
  for (const Frame& frame : profile.frames) {
    if (profile.functions[frame.function].name == name) return FrameId{index};
    index++;
  }
  return profile.frames.add({profile.functions.add({std::string(name)})});
}

// Collapses recursion by keeping only each function's outermost frame. The leaf's function keeps
// its leaf frame instead.
void collapse(const Profile& profile, std::vector<FrameId>& frames, FrameId marker) {
  const FrameId leaf = frames.back();
  std::unordered_set<FunctionId> seen = {profile.frames[leaf].function,
                                         profile.frames[marker].function};
  std::size_t kept = 0;
  for (const FrameId frame : frames) {
    if (seen.insert(profile.frames[frame].function).second) frames[kept++] = frame;
  }
  frames.resize(kept);
  frames.push_back(leaf);
}

bool has_deep_stack(const Profile& profile) {
  std::size_t depth = 0;
  std::size_t deepest = 0;
  depth_first(
      profile.stacks, [&](StackId) { deepest = std::max(deepest, ++depth); },
      [&](StackId) { depth--; });
  return deepest > kFoldAbove;
}

template <typename Shorten>
void rewrite_stacks(Profile& profile, Shorten shorten) {
  const auto old = std::exchange(profile.stacks, {});
  Table<StackId, StackId> shortened(old.size(), kNone<StackId>);
  for_each_stack(profile, [&](StackId& sampled) {
    StackId& stack = shortened[sampled];
    if (stack == kNone<StackId>) {
      std::vector<FrameId> frames = old.path(sampled);
      shorten(frames);
      stack = profile.stacks.intern(frames);
    }
    sampled = stack;
  });
}

}  // namespace

void shorten_recursion(Profile& profile, Recursion mode) {
  if (mode == Recursion::kKeep || (mode == Recursion::kFold && !has_deep_stack(profile))) return;
  const FrameId marker = find_or_add_marker(profile);
  const auto function_of = [&](FrameId frame) { return index_of(profile.frames[frame].function); };
  rewrite_stacks(profile, [&](std::vector<FrameId>& frames) {
    if (mode == Recursion::kFold) fold_recursion(frames, marker, function_of);
    if (mode == Recursion::kCollapse) collapse(profile, frames, marker);
  });
}

void limit_depth(Profile& profile, std::size_t most_frames) {
  const FrameId folded = find_or_add_marker(profile);
  const FrameId left_out = find_or_add_marker(profile, "[frames left out]");
  rewrite_stacks(profile, [&](std::vector<FrameId>& frames) {
    if (frames.size() > most_frames) collapse(profile, frames, folded);
    if (frames.size() <= most_frames) return;
    const auto middle = frames.begin() + static_cast<std::ptrdiff_t>(most_frames / 2);
    *frames.erase(middle, middle + static_cast<std::ptrdiff_t>(frames.size() - most_frames)) =
        left_out;
  });
}

}  // namespace ocs
