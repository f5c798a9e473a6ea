// Takes the census of a copy of a process's memory, which costs one marking of its heap.
#pragma once

#include "heap/runtime.h"
#include "symbolizer/model/census.h"

namespace ocs::heap {

[[nodiscard]] Census take_census(const Program& program, const Memory& memory, Runtime runtime,
                                 std::span<const SampledBlock> sampled);

}  // namespace ocs::heap
