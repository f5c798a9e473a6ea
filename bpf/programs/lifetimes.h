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
OCS_INLINE void note_phase(const struct ocs_heap* heap) {
  struct ocs_old_samples* old = tracked_blocks_of(heap);
  if (!old || old->phase == 0 || (__u32)user_word(old->phase) < PHASE_SWEEP) return;
  old->cycle_start = bpf_ktime_get_ns();
  old->before_cycle = old->count;
}

// Starts tracking a major heap block, unless `limit` blocks are tracked. Userspace counts a block
// as lost if it has no death record and is not in the list.
OCS_INLINE void track_block(const struct ocs_heap* heap, __u64 time, __u64 block, __u64 limit) {
  struct ocs_old_samples* old = tracked_blocks_of(heap);
  if (!old || old->count >= limit) return;
  __u64 index = __sync_fetch_and_add(&old->count, 1);
  OCS_OPAQUE(index);
  if (index < OCS_MAX_OLD_SAMPLES)
    old->samples[index] = (struct ocs_old_sample){time, block, user_word(old->compactions)};
}

// Returns k, if a large block of `bytes` is to be sampled one time in k. Once a quarter of the list
// is full, the least weight of a sample doubles with every 256 more, so that the list has room for
// 64 GB of live blocks.
OCS_INLINE __u64 large_block_interval(const struct ocs_heap* heap, __u64 bytes) {
  const struct ocs_old_samples* old = tracked_blocks_of(heap);
  if (!old || old->count < OCS_MAX_OLD_SAMPLES / 4) return 1;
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
  const bool is_lost = old->drop_colour == LOSE_ALL || sample.compactions != old->compactions_now;
  if (!is_lost && (user_word(sample.block - 8) & COLOUR_BITS) != old->drop_colour) {
    old->samples[kept % OCS_MAX_OLD_SAMPLES] = sample;
    old->kept++;
    if (index < old->before_cycle) old->kept_before_cycle++;
    return 0;
  }
  struct ocs_death death = {.header = {.time = sample.time,
                                       .pid = visible_pid(bpf_get_current_task_btf()),
                                       .type = OCS_RECORD_DEATH}};
  if (index < old->proven) death.alive_at = old->proven_at;
  if (!is_lost) death.dead_at = index < old->before_cycle ? old->cycle_start : bpf_ktime_get_ns();
  send(&death, sizeof death);
  return 0;
}

OCS_INLINE void drop_blocks(struct ocs_old_samples* old, __u64 drop_colour) {
  old->drop_colour = drop_colour;
  old->compactions_now = user_word(old->compactions);
  old->next = old->kept = old->kept_before_cycle = 0;
  struct ocs_old_samples* context = old;
  bpf_loop(OCS_MAX_OLD_SAMPLES, old_block_loop, &context, 0);
  old->proven = old->kept_before_cycle;
  old->proven_at = old->cycle_start;
  old->count = old->before_cycle = old->kept;
}

// Runs between marking and sweeping: at `caml_final_update_clean_phase` in OCaml 4, and at
// `caml_cycle_heap` in OCaml 5. There every domain is stopped, and the first to come does the work.
SEC("perf_event")
int after_marking(struct trap* trap) {
  const __u64 start = bpf_ktime_get_ns();
  const __u32* index = find_index(OCS_WHOLE_PROCESS);
  struct ocs_old_samples* old = index ? bpf_map_lookup_elem(&tracked_blocks, index) : 0;
  if (!old) return 0;
  const __u64 cycles = user_word(old->cycles);
  const __u64 seen = __sync_lock_test_and_set(&old->cycles_seen, cycles + 1);
  if (seen != cycles + 1) {
    // If the breakpoint missed a major cycle, a dead block's memory may have been reused.
    const bool missed = seen != 0 && cycles > seen;
    drop_blocks(old, missed ? LOSE_ALL : user_word(old->dead_colour) & COLOUR_BITS);
    old->cycle_start = start;
  }
  struct ocs_heap* heap = own_heap();
  if (heap) count_trap(&heap->counts.minor_traps, start);
  return 0;
}
