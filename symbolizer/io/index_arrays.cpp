#include "symbolizer/io/index_arrays.h"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace ocs {

IndexArray read_index_array(std::string_view cells) {
  constexpr std::size_t kShortestBytes = 4096;
  if (cells.size() < kShortestBytes || cells[0] < '0' || cells[0] > '9') return {};
  const auto count = static_cast<std::size_t>(std::ranges::count(cells, ',')) + 1;
  if (count > cells.size() / 2 + 1) return {};
  IndexArray array(count * sizeof(std::int32_t));
  const char* next = cells.begin();
  for (std::size_t row = 0; row < count; row++) {
    std::uint32_t index = 0;
    const auto [end, error] = std::from_chars(next, cells.end(), index);
    const bool is_last = row + 1 == count;
    if (error != std::errc() || index > INT32_MAX || (*next == '0' && end != next + 1) ||
        (is_last ? end != cells.end() : *end != ','))
      return {};
    std::memcpy(&array[row * sizeof index], &index, sizeof index);
    next = end + 1;
  }
  return array;
}

}  // namespace ocs
