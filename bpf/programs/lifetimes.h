// Tracks sampled blocks in the major heap until a major cycle of the GC finds them dead.
#pragma once

#include "bpf/programs/heaps.h"

enum {
  COLOUR_BITS = 3 << 8,
  LOSE_ALL = 1,     // As a `drop_colour`, LOSE_ALL stops tracking every block, dead or alive.
  PHASE_SWEEP = 2,  // OCaml 4's GC phases are mark, clean, sweep and idle, in that order.
  // A quarter of the tracked blocks are kept for promoted samples, which stand for many more bytes.
  MAX_UNPROMOTED_SAMPLES = OCS_MAX_OLD_SAMPLES * 3 / 4,
};

// OCaml 4 starts a major cycle some time after the last has ended, so a sweep or idle phase shows
// that the next has not begun. OCaml 5 starts it at once, and needs no such check.
OCS_INLINE void note_phase(struct ocs_old_samples* old) {
  if (old->phase == 0 || (__u32)user_word(old->phase) < PHASE_SWEEP) return;
  old->cycle_start = bpf_ktime_get_ns();
  old->before_cycle = old->count;
}

// Starts tracking a major heap block, unless `limit` blocks are tracked. Userspace counts a block
// as lost if it has no death record and is not in the list.
OCS_INLINE void track_block(struct ocs_old_samples* old, __u64 time, __u64 block, __u64 limit) {
  __u64 index = old->count;
  OCS_OPAQUE(index);
  if (index >= limit) return;
  old->samples[index] = (struct ocs_old_sample){time, block};
  old->count = index + 1;
}

// Returns k, if a large block of `bytes` is to be sampled one time in k. Once a quarter of the list
// is full, the least weight of a sample doubles with every 256 more, so that the list has room for
// 64 GB of live blocks.
OCS_INLINE __u64 large_block_interval(const struct ocs_old_samples* old, __u64 bytes) {
  if (old->count < OCS_MAX_OLD_SAMPLES / 4) return 1;
  const __u64 doublings = (old->count - OCS_MAX_OLD_SAMPLES / 4) / 256;
  return (4096ULL << (doublings < 16 ? doublings : 16)) / bytes + 1;
}

static long old_block_loop(__u32 round, struct ocs_old_samples** context) {
  struct ocs_old_samples* old = *context;
  __u64 index = old->next++;
  __u64 kept = old->kept;
  OCS_OPAQUE(index);
  OCS_OPAQUE(kept);
  if (index >= old->count) return 1;
  const struct ocs_old_sample sample = old->samples[index % OCS_MAX_OLD_SAMPLES];
  if (old->drop_colour != LOSE_ALL &&
      (user_word(sample.block - 8) & COLOUR_BITS) != old->drop_colour) {
    old->samples[kept % OCS_MAX_OLD_SAMPLES] = sample;
    old->kept++;
    if (index < old->before_cycle) old->kept_before_cycle++;
    return 0;
  }
  struct ocs_death death = {.header = {.time = sample.time,
                                       .pid = visible_pid(bpf_get_current_task_btf()),
                                       .type = OCS_RECORD_DEATH}};
  if (index < old->proven) death.alive_at = old->proven_at;
  if (old->drop_colour != LOSE_ALL)
    death.dead_at = index < old->before_cycle ? old->cycle_start : bpf_ktime_get_ns();
  send(&death, sizeof death);
  return 0;
}

OCS_INLINE void drop_blocks(struct ocs_old_samples* old, __u64 drop_colour) {
  old->drop_colour = drop_colour;
  old->next = old->kept = old->kept_before_cycle = 0;
  struct ocs_old_samples* context = old;
  bpf_loop(OCS_MAX_OLD_SAMPLES, old_block_loop, &context, 0);
  old->proven = old->kept_before_cycle;
  old->proven_at = old->cycle_start;
  old->count = old->before_cycle = old->kept;
}

// Stops tracking all sampled blocks after a heap compaction, as their new addresses are unknown.
OCS_INLINE void check_for_compaction(struct ocs_old_samples* old) {
  const __u64 compactions = old->compactions == 0 ? 0 : user_word(old->compactions);
  if (compactions != old->compactions_seen) drop_blocks(old, LOSE_ALL);
  old->compactions_seen = compactions;
}

// Runs between marking and sweeping: at `caml_final_update_clean_phase` in OCaml 4, and in each
// domain at `caml_cycle_heap` in OCaml 5, whose argument is the domain's shared heap.
SEC("perf_event")
int after_marking(struct trap* trap) {
  const __u64 start = bpf_ktime_get_ns();
  struct ocs_heap* heap = own_heap();
  if (!heap) heap = find_heap(user_word(first_argument(&trap->registers) + 8ULL * OCS_HEAP_DOMAIN));
  if (!heap) return 0;
  struct ocs_old_samples* old = &heap->old;
  check_for_compaction(old);
  // If the breakpoint missed a major cycle, a dead block's memory may have been reused.
  const __u64 cycles = user_word(old->cycles);
  const bool missed = old->cycles_seen != 0 && cycles > old->cycles_seen;
  old->cycles_seen = cycles + 1;
  const __u64 dead = old->dead_colour == 0 ? 0 : user_word(old->dead_colour) & COLOUR_BITS;
  drop_blocks(old, missed ? LOSE_ALL : dead);
  old->cycle_start = start;
  count_trap(&heap->counts.minor_traps, start);
  return 0;
}
