#pragma once

#include "symbolizer/analysis/components.h"

namespace ocs {

// Those of schemas/components/.
[[nodiscard]] std::vector<ComponentRules> built_in_rules();

}  // namespace ocs
