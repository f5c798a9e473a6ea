// In a heap snapshot, a block's frame is named "LABEL : TYPE (N elements)", or by its shape alone.
// A block that has a label but no type has its shape in brackets there.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ocs {

constexpr std::string_view kTypeSeparator = " : ";
constexpr std::string_view kClosurePrefix = "closure of ";
// The frame for the blocks that are too few to have frames of their own.
constexpr std::string_view kSmallParts = "[small parts]";

[[nodiscard]] std::string with_element_count(std::string_view name, std::uint64_t count);
[[nodiscard]] std::string_view without_element_count(std::string_view name);
// Returns the number of elements in a frame's name, or 0 if it has none.
[[nodiscard]] std::uint64_t element_count(std::string_view name);
// Returns the type in a frame's name, or for a block with no type, its shape in brackets.
[[nodiscard]] std::string type_in(std::string_view name);

}  // namespace ocs
