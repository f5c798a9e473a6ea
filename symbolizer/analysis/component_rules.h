// The built-in rules that group modules into components, from the files of schemas/components/.
#pragma once

#include "symbolizer/analysis/components.h"

namespace ocs {

[[nodiscard]] std::vector<ComponentRules> built_in_rules();

}  // namespace ocs
