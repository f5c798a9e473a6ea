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

// In a stack of over kFoldAbove frames, replaces with one marker each run of frames that is away
// from both ends and holds no function for the first time. `function_of` gives an integer.
template <typename Frame, typename FunctionOf>
void fold_recursion(std::vector<Frame>& frames, Frame marker, FunctionOf function_of) {
  if (frames.size() <= kFoldAbove) return;
  std::unordered_set<std::uint64_t> seen = {function_of(marker)};
  // In front of the set, which would cost more than the walk did.
  std::array<std::uint64_t, 251> recent{};
  recent.fill(function_of(marker));
  const std::size_t leaf_end = frames.size() - kFoldKeepsAtEachEnd;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < frames.size(); i++) {
    const std::uint64_t function = function_of(frames[i]);
    const bool first = std::exchange(recent[function % recent.size()], function) != function &&
                       seen.insert(function).second;
    if (first || i < kFoldKeepsAtEachEnd || i >= leaf_end) {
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
