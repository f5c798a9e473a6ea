// Shows where a heap has grown, as a table or as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "symbolizer/analysis/growth.h"

namespace ocs {

// Prints nothing if nothing has grown.
void print_growth(std::span<const Growth> growth, Measure measure);
[[nodiscard]] nlohmann::json json_of_growth(std::span<const Growth> growth);

}  // namespace ocs
