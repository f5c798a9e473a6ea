// A census is a heap snapshot that only counts each root's bytes, and finds the roots of the blocks
// that a recording has sampled.
#pragma once

#include "symbolizer/base/time.h"
#include "symbolizer/model/location.h"

namespace ocs {

// A sampled block is the one that has word `word` of the blocks whose first header is at `start`.
struct SampledBlock {
  Time sample;  // The time of the allocation sample, which identifies it within its process.
  Address start;
  std::uint32_t word = 0;
};

// The name of a census's last root, which stands for all those that are too small for their own.
constexpr const char* kOtherRoots = "[held by other roots]";

struct Census {
  // A block counts for the first root that reaches it, and globals come first.
  struct Root {
    SourceFrame label;  // The name of the report row for bytes that no sample stands for.
    std::uint64_t bytes = 0;
    bool is_buffer = false;  // The bytes are outside the heap, where nothing is sampled.
  };
  struct Binding {
    static constexpr std::uint32_t kUnreached = UINT32_MAX;

    Time sample;
    std::uint32_t root = kUnreached;  // An index in `roots`.
  };

  Time time = 0;
  std::vector<Root> roots;
  std::vector<Binding> bindings;
};

}  // namespace ocs
