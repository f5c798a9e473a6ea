// Shortens recursive stacks. Whatever the mode, every function keeps its self and total time.
#pragma once

#include <array>
#include <unordered_set>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

enum class Recursion { kKeep, kFold, kCollapse };

// The Firefox Profiler cannot expand a call tree that is much deeper.
constexpr std::size_t kFoldAbove = 1000;
constexpr std::size_t kFoldKeepsAtEachEnd = 100;
constexpr std::string_view kFoldMarker = "[recursion folded]";

// Tells the first frame of each function from the later ones.
class FirstFrames {
 public:
  explicit FirstFrames(std::uint64_t known) : seen_{known} { recent_.fill(known); }

  [[nodiscard]] bool is_first(std::uint64_t function) {
    return std::exchange(recent_.at(function % recent_.size()), function) != function &&
           seen_.insert(function).second;
  }

 private:
  std::unordered_set<std::uint64_t> seen_;
  // This cache spares most look-ups in the set, which would cost more than the walk did.
  std::array<std::uint64_t, 251> recent_{};
};

// In a stack of over kFoldAbove frames, replaces with one marker each run of frames that is away
// from both ends and has no function's outermost or innermost frame. So whichever functions a
// report hides, the nearest caller that is left is the true one. `function_of` gives an integer.
template <typename Frame, typename FunctionOf>
void fold_recursion(std::vector<Frame>& frames, Frame marker, FunctionOf function_of) {
  if (frames.size() <= kFoldAbove) return;
  std::vector<std::size_t> innermost;  // These indexes go from the leaf to the root.
  FirstFrames from_leaf(function_of(marker));
  for (std::size_t i = frames.size(); i-- > 0;) {
    if (from_leaf.is_first(function_of(frames[i]))) innermost.push_back(i);
  }
  FirstFrames from_root(function_of(marker));
  const std::size_t leaf_end = frames.size() - kFoldKeepsAtEachEnd;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < frames.size(); i++) {
    const bool is_innermost = !innermost.empty() && innermost.back() == i;
    if (is_innermost) innermost.pop_back();
    if (from_root.is_first(function_of(frames[i])) || is_innermost || i < kFoldKeepsAtEachEnd ||
        i >= leaf_end) {
      frames[kept++] = frames[i];
    } else if (frames[kept - 1] != marker) {
      frames[kept++] = marker;
    }
  }
  frames.resize(kept);
}

void shorten_recursion(Profile& profile, Recursion mode);

// Collapses the recursion of each stack that has more frames. If it has too many distinct
// functions, those in its middle go too.
void limit_depth(Profile& profile, std::size_t most_frames);

}  // namespace ocs
