// Finds the types of the values that the globals hold.
#pragma once

#include "heap/types/variables.h"

namespace ocs::heap {

struct GlobalType {
  FieldId field;
  SourceFrame definition{};  // The definition is empty unless the unit's .cmt file gave it.
};

// Returns an entry for each value in the heap that a global holds.
[[nodiscard]] std::unordered_map<Word, GlobalType> find_global_types(Blocks& blocks, Units& units,
                                                                     Layouts& layouts,
                                                                     Variables& variables);

}  // namespace ocs::heap
