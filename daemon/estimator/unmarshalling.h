// Turns the timer's samples in Marshal into allocation samples, as no breakpoint sees its blocks.
#pragma once

#include "daemon/estimator/heap_counter.h"
#include "daemon/estimator/lifetimes.h"

namespace ocs {

// Shares out the bytes that the runtime has counted in the major heap beyond the process's samples.
// `readings` are the runtime's counts, and the samples must have been corrected. Returns the bytes
// that the new samples stand for.
std::uint64_t add_unmarshalling_samples(const Batch& batch, SampledProcess& process,
                                        std::span<const HeapReading> readings,
                                        const BlockLifetimes& lifetimes);

}  // namespace ocs
