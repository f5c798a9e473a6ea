// Shortens recursive stacks. Whatever the mode, every function keeps its self and total time.
#pragma once

#include <array>
#include <unordered_set>
#include <vector>

#include "symbolizer/model/profile.h"

namespace ocs {

enum class Recursion { kKeep, kFold, kCollapse };

// Stacks deeper than kFoldAbove are folded, as the Firefox Profiler cannot expand a call tree that
// is much deeper.
constexpr std::size_t kFoldAbove = 1000;
constexpr std::size_t kFoldKeepsAtEachEnd = 100;
constexpr std::string_view kFoldMarker = "[recursion folded]";

// Detects the first occurrence of each function in a scan over a stack's frames.
class FirstFrames {
 public:
  explicit FirstFrames(std::uint64_t known) : seen_{known} { recent_.fill(known); }

  [[nodiscard]] bool is_first(std::uint64_t function) {
    return std::exchange(recent_.at(function % recent_.size()), function) != function &&
           seen_.insert(function).second;
  }

 private:
  std::unordered_set<std::uint64_t> seen_;
  // A direct-mapped cache saves most look-ups in `seen_`, which would cost more than unwinding did.
  std::array<std::uint64_t, 251> recent_{};
};

// Folds a stack of over kFoldAbove frames. The frames near both ends are kept, as are each
// function's outermost and innermost frame, and every run of other frames becomes one `marker`. So
// whichever functions a report hides, the nearest remaining caller is the true one. `function_of`
// maps a frame to an integer that identifies its function.
template <typename Frame, typename FunctionOf>
void fold_recursion(std::vector<Frame>& frames, Frame marker, FunctionOf function_of) {
  if (frames.size() <= kFoldAbove) return;
  // The index of each function's innermost frame, in order from the leaf to the root.
  std::vector<std::size_t> innermost;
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

// Collapses the recursion of each stack that is deeper than `most_frames`. If the stack is still
// too deep, its middle is replaced with "[frames left out]".
void limit_depth(Profile& profile, std::size_t most_frames);

}  // namespace ocs
