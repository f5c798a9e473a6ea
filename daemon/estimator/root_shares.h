// Shares the exact bytes of a census's roots among the samples under them, which is
// post-stratification. docs/allocations.md has the method.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ocs {

// A sample's claim on the bytes of a root.
struct Claim {
  std::size_t sample;  // The caller's number for the sample.
  double weight;       // The sample's own weight.
  double bytes = 0;    // The sample's share of its root, at this census or at the last that saw it.
};

struct RootEvidence {
  double bytes = 0;           // The root's bytes, without the blocks of exact samples.
  double older_bytes = 0;     // So many of them may be from before the sampling began.
  std::vector<Claim> seen{};  // The census has found the blocks of these samples under the root.
  // An earlier census found these under it, and they have been lost track of, as in a compaction.
  std::vector<Claim> lost{};
  // These have died, and their code has gone on promoting, as when it keeps a cache full.
  std::vector<Claim> replaced{};
};

// The outcome for one root, or for all the small ones together.
struct RootShares {
  std::vector<Claim> claims;
  // The bytes that no sample stands for, each with the index of its root.
  std::vector<std::pair<std::size_t, double>> unclaimed;
  double unclaimed_new = 0;  // The part of those that is from after the sampling began.
};

// `typical_weight` is that of the samples which could have fallen under the roots.
[[nodiscard]] std::vector<RootShares> share_roots(std::span<const RootEvidence> roots,
                                                  double typical_weight);

}  // namespace ocs
