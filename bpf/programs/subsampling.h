// Subsamples deep stacks to bound the overhead: a sample that would cost k ticks' budgets is taken
// one time in k, with k times the weight. The choice precedes the full walk and does not depend on
// the outcome of earlier choices, so it is unbiased.
#pragma once

#include "bpf/programs/maps.h"

enum {
  // A walk copies INITIAL_BUDGET_BYTES of the stack before it estimates the whole stack's size.
  INITIAL_BUDGET_BYTES = 2 * OCS_PAGE_SIZE,
  // A stack of up to FREE_BYTES is always walked, and never subsampled.
  FREE_BYTES = 4 * OCS_PAGE_SIZE,
  WEIGHT_CLASSES = 16,
};

struct subsampler {
  // Systematic sampling: accumulate 1/k, and keep the sample on overflow. A random start makes it
  // unbiased. The total weight varies far less than with independent draws if the samples that
  // share a sum have similar weights, so there is one sum for each power of two of k.
  __u32 sums[WEIGHT_CLASSES];
  // A sample that is subsampled twice needs an independent random draw the second time.
  __u32 already_chosen;
  // `recent_ns` over `recent_bytes` is a moving average of the cost of deep walks on this CPU.
  __u64 recent_ns;
  __u64 recent_bytes;
};

OCS_INLINE __u64 weight_class_of(__u64 k) {
  __u64 weight_class = 0;
  OCS_UNROLLED
  for (int i = 1; i < WEIGHT_CLASSES; i++) weight_class += -(k >> i) >> 63;
  OCS_OPAQUE(weight_class);
  return weight_class;
}

// Resets the subsampler for a new sample, and seeds it on its first use.
OCS_INLINE void prepare_subsampler(struct subsampler* s) {
  s->already_chosen = false;
  if (s->recent_bytes != 0) return;
  OCS_UNROLLED
  for (int i = 0; i < WEIGHT_CLASSES; i++) s->sums[i] = bpf_get_prandom_u32();
  // The initial estimate of a walk's cost per byte is weighted so that one slow walk barely moves
  // it.
  s->recent_bytes = 1 << 20;
  s->recent_ns = s->recent_bytes / 5;
}

// Subsamples one in `k`: multiplies `*weight` by `k`, and returns whether to keep the sample.
OCS_INLINE bool keep_one_in(struct subsampler* s, __u64 k, __u32* weight) {
  if (k <= 1) return true;
  const __u32 probability = (__u32)((1ULL << 32) / k);
  const __u32 sum = s->already_chosen
                        ? bpf_get_prandom_u32()
                        : (s->sums[weight_class_of(k) % WEIGHT_CLASSES] += probability);
  s->already_chosen = true;
  *weight *= (__u32)k;
  return sum < probability;
}

// Returns the subsampling factor for copying `bytes`, if each unit of weight may copy `per_tick`.
OCS_INLINE __u64 budgets_needed(__u64 bytes, __u64 per_tick, __u32 weight) {
  return bytes / (per_tick * weight + 1) + 1;
}

// Stack walks get half of a tick's budget. The other half is for the fixed cost of every tick.
OCS_INLINE __u64 walkable_bytes_per_tick(const struct subsampler* s) {
  return budget_ns / 2 * s->recent_bytes / s->recent_ns;
}

OCS_INLINE void learn_cost(struct subsampler* s, __u64 bytes, __u64 ns) {
  // Clamp a walk's cost to four times the average, in case its virtual CPU was descheduled.
  const __u64 limit = 4 * bytes * s->recent_ns / s->recent_bytes;
  s->recent_ns += (ns < limit ? ns : limit) - s->recent_ns / 8;
  s->recent_bytes += bytes - s->recent_bytes / 8;
}
