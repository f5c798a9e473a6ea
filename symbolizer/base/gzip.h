// Compresses and decompresses gzip data in memory.
#pragma once

#include <string>
#include <string_view>

namespace ocs {

// Level 1 is twice as fast as level 3, and makes a profile a sixth larger.
[[nodiscard]] std::string gzip(std::string_view data, int level = 3);
// `gunzip` throws if the data is damaged, or would expand to more than `max_bytes`.
[[nodiscard]] std::string gunzip(std::string_view data, std::size_t max_bytes);

}  // namespace ocs
