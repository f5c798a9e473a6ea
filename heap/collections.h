// Deals with a heap that was stopped inside the collector, as by a crash or a signal.
#pragma once

#include "heap/runtime.h"

namespace ocs::heap {

// Returns whether a thread is compacting the heap. No pointer can be followed then.
[[nodiscard]] bool is_compacting(const Program& program, std::span<const ThreadState> threads,
                                 const WordReader& read);

// Completes, in the memory copy, the major-heap copies that an interrupted minor collection had
// begun. Returns whether there was such a collection.
bool finish_promotion(const Program& program, const Runtime& runtime, const Memory& memory);

}  // namespace ocs::heap
