// Splits the text of folded stacks into stacks and whole counts.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ocs {

struct FoldedLine {
  std::string_view stack;
  std::uint64_t weight;
};

struct FoldedLines {
  std::vector<FoldedLine> lines;
  std::uint64_t scale = 1;  // The power of ten by which the counts were multiplied to be whole.
};

// Throws an Error that speaks of the text as "it", also for a differential file.
[[nodiscard]] FoldedLines split_folded(std::string_view text);

// Removes the outermost frame from a stack, and returns it.
std::string_view take_frame(std::string_view& stack);

}  // namespace ocs
