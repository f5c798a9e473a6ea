// Keeps deep stacks within the budget: a sample that would cost k budgets is taken one time in k,
// with k times the weight. The choice is made before the cost is paid and does not depend on how
// earlier choices fell, so no stack is favoured.
#pragma once

#include "bpf/programs/maps.h"

enum {
  // A walk copies this much before it estimates the size of the whole stack.
  PROBE_BYTES = 2 * OCS_PAGE_SIZE,
  // A stack this small is always walked.
  FREE_BYTES = 4 * OCS_PAGE_SIZE,
  OCTAVES = 16,
};

struct subsampler {
  // Adding up the samples' probabilities, and taking one whenever the sum passes a whole number, is
  // as fair as a coin if the sum starts at random. The total weight then varies far less, as long
  // as the samples that share a sum have like weights: so there is one for each power of two.
  __u32 sums[OCTAVES];
  __u32 already_chosen;  // A second choice for one sample must not depend on the first.
  // These two give the cost of recent deep walks on this CPU.
  __u64 recent_ns;
  __u64 recent_bytes;
};

OCS_INLINE __u64 octave_of(__u64 k) {
  __u64 octave = 0;
  OCS_UNROLLED
  for (int i = 1; i < OCTAVES; i++) octave += -(k >> i) >> 63;
  OCS_OPAQUE(octave);
  return octave;
}

// Resets the subsampler for a new sample, and seeds it on its first use.
OCS_INLINE void prepare_subsampler(struct subsampler* t) {
  t->already_chosen = false;
  if (t->recent_bytes != 0) return;
  OCS_UNROLLED
  for (int i = 0; i < OCTAVES; i++) t->sums[i] = bpf_get_prandom_u32();
  // The first guess at the cost has enough weight that one slow walk cannot overturn it.
  t->recent_bytes = 1 << 20;
  t->recent_ns = t->recent_bytes / 5;
}

// Returns false to drop the sample, or multiplies its weight by `k`.
OCS_INLINE bool keep_one_in(struct subsampler* t, __u64 k, __u32* weight) {
  if (k <= 1) return true;
  const __u32 probability = (__u32)((1ULL << 32) / k);
  const __u32 sum =
      t->already_chosen ? bpf_get_prandom_u32() : (t->sums[octave_of(k) % OCTAVES] += probability);
  t->already_chosen = true;
  *weight *= (__u32)k;
  return sum < probability;
}

// Returns how many ticks' budgets `bytes` need, if a sample of weight 1 may copy `per_tick`.
OCS_INLINE __u64 budgets_needed(__u64 bytes, __u64 per_tick, __u32 weight) {
  return bytes / (per_tick * weight + 1) + 1;
}

// Half of the budget is left for what every tick costs, dropped or not.
OCS_INLINE __u64 walkable_bytes_per_tick(const struct subsampler* t) {
  return budget_ns / 2 * t->recent_bytes / t->recent_ns;
}

OCS_INLINE void learn_cost(struct subsampler* t, __u64 bytes, __u64 ns) {
  // A virtual CPU that was descheduled in mid-walk says nothing about the next walk.
  const __u64 limit = 4 * bytes * t->recent_ns / t->recent_bytes;
  t->recent_ns += (ns < limit ? ns : limit) - t->recent_ns / 8;
  t->recent_bytes += bytes - t->recent_bytes / 8;
}
