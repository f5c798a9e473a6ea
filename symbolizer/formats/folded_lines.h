// Splits the text of a folded stacks file into stacks and integer counts.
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
  std::uint64_t scale = 1;  // The power of ten by which the counts were multiplied to be integers.
};

// Throws if the text is not folded stacks, or is difffolded.pl's output with two counts a line. The
// message calls the file "it", so the caller must name the file.
[[nodiscard]] FoldedLines split_folded(std::string_view text);

// Removes the outermost frame from a semicolon-separated stack, and returns that frame.
std::string_view take_frame(std::string_view& stack);

}  // namespace ocs
