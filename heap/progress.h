// Tells whether the runtime of a live process has run between two moments.
#pragma once

#include "heap/domains.h"

namespace ocs::heap {

// Returns words that change if one of `domains` allocates, promotes, ends, or
// enters the runtime from another place. A domain can start only if its parent does some of that.
[[nodiscard]] std::vector<Word> read_progress(const Program& program,
                                              std::span<const Domain> domains,
                                              const WordReader& read);

}  // namespace ocs::heap
