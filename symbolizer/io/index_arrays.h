// Reads the long arrays of indexes in JSON text. They are most of a large profile, and
// std::from_chars reads them several times as fast as the JSON parser does.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ocs {

// The cells of an array, as 32-bit integers in the machine's byte order.
using IndexArray = std::vector<std::uint8_t>;

// Returns the cells of an array, given the text between its brackets. The result is empty unless
// that text is long, and has only commas and numbers from 0 to INT32_MAX.
[[nodiscard]] IndexArray read_index_array(std::string_view cells);

}  // namespace ocs
