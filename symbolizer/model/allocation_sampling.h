// What a profile keeps of how its allocation was sampled, for its live bytes and its intervals.
#pragma once

#include <vector>

#include "symbolizer/base/time.h"

namespace ocs {

// A stratum is a set of samples of live bytes that count from one time until another. A census
// makes one for each root, and knows its size exactly.
struct Stratum {
  Time from = 0;
  Time until = 0;
  // `bytes` is the exact sum of the stratum's inexact samples, or 0 if no census has counted it.
  std::uint64_t bytes = 0;
  // The new bytes of its roots that went to no sample, and may yet be from the same code.
  std::uint64_t unclaimed = 0;
};

struct AllocationSampling {
  // The typical weight of an inexact sample, and of one that reached the major heap. No interval is
  // narrower than a few of those. Both are 0 in the profiles of earlier releases.
  std::uint64_t sample_bytes = 0;
  std::uint64_t old_sample_bytes = 0;
  // The mean, over the bytes allocated straight in the major heap, of how many were shared out by
  // the same time slice. It is 0 if the breakpoint saw every large block.
  std::uint64_t major_slice_bytes = 0;
  // The runtime's counts of minor and promoted bytes, or 0 if the samples were not scaled to them.
  std::uint64_t minor_bytes = 0;
  std::uint64_t promoted_bytes = 0;
  std::vector<Stratum> strata{};
};

}  // namespace ocs
