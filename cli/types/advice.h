// Chooses the one step that would give most of a heap a type.
#pragma once

#include "symbolizer/model/type_coverage.h"

namespace ocs {

// Returns printable lines that say what is missing and what to do, or none if little is to gain.
[[nodiscard]] std::vector<std::string> advise_on_types(const TypeCoverage& coverage,
                                                       std::uint64_t heap_bytes);

}  // namespace ocs
