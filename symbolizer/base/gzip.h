// Compresses and decompresses gzip data in memory.
#pragma once

#include <string>
#include <string_view>

namespace ocs {

[[nodiscard]] std::string gzip(std::string_view data);
// `gunzip` throws if the data is damaged, or would expand to more than `max_bytes`.
[[nodiscard]] std::string gunzip(std::string_view data, std::size_t max_bytes);

}  // namespace ocs
