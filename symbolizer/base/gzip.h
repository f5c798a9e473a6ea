// Compresses and expands data in memory.
#pragma once

#include <string>
#include <string_view>

namespace ocs {

[[nodiscard]] std::string gzip(std::string_view data);
// Throws if the data is damaged, or would come to more than `max_bytes`.
[[nodiscard]] std::string gunzip(std::string_view data, std::size_t max_bytes);

}  // namespace ocs
