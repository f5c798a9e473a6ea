// Follows sampled blocks in the major heap until a cycle of the collector finds them dead.
#pragma once

#include "bpf/programs/heaps.h"

enum {
  COLOUR_BITS = 3 << 8,
  LOSE_ALL = 1,     // As a verdict, it stands in for the colour of dead blocks.
  PHASE_SWEEP = 2,  // In OCaml 4, marking and cleaning come before it, and idling after.
};

// OCaml 4 starts a cycle some time after the last has ended. OCaml 5 starts it at once.
OCS_INLINE void note_phase(struct ocs_old_samples* old) {
  if (old->phase == 0 || (__u32)user_word(old->phase) < PHASE_SWEEP) return;
  old->cycle_start = bpf_ktime_get_ns();
  old->judged = old->count;
}

// Userspace takes a block that has no record and is not in the list for lost.
OCS_INLINE void follow_block(struct ocs_old_samples* old, __u64 time, __u64 block, __u64 limit) {
  __u64 index = old->count;
  OCS_OPAQUE(index);
  if (index >= limit) return;
  old->samples[index] = (struct ocs_old_sample){time, block};
  old->count = index + 1;
}

static long old_block_loop(__u32 round, struct ocs_old_samples** context) {
  struct ocs_old_samples* old = *context;
  __u64 index = old->next++;
  __u64 kept = old->kept;
  OCS_OPAQUE(index);
  OCS_OPAQUE(kept);
  if (index >= old->count) return 1;
  const struct ocs_old_sample sample = old->samples[index % OCS_MAX_OLD_SAMPLES];
  if (old->verdict != LOSE_ALL && (user_word(sample.block - 8) & COLOUR_BITS) != old->verdict) {
    old->samples[kept % OCS_MAX_OLD_SAMPLES] = sample;
    old->kept++;
    if (index < old->judged) old->kept_judged++;
    return 0;
  }
  struct ocs_death death = {.header = {.time = sample.time,
                                       .pid = visible_pid(bpf_get_current_task_btf()),
                                       .type = OCS_RECORD_DEATH}};
  if (index < old->proven) death.alive_at = old->proven_at;
  if (old->verdict != LOSE_ALL)
    death.dead_at = index < old->judged ? old->cycle_start : bpf_ktime_get_ns();
  send(&death, sizeof death);
  return 0;
}

OCS_INLINE void drop_blocks(struct ocs_old_samples* old, __u64 verdict) {
  old->verdict = verdict;
  old->next = old->kept = old->kept_judged = 0;
  struct ocs_old_samples* context = old;
  bpf_loop(OCS_MAX_OLD_SAMPLES, old_block_loop, &context, 0);
  old->proven = old->kept_judged;
  old->proven_at = old->cycle_start;
  old->count = old->judged = old->kept;
}

// A compaction has moved the blocks to where we cannot know.
OCS_INLINE void check_for_compaction(struct ocs_old_samples* old) {
  const __u64 compactions = old->compactions == 0 ? 0 : user_word(old->compactions);
  if (compactions != old->compactions_seen) drop_blocks(old, LOSE_ALL);
  old->compactions_seen = compactions;
}

// This runs between marking and sweeping: at caml_final_update_clean_phase in OCaml 4, and in each
// domain at caml_cycle_heap in OCaml 5, whose argument is the domain's shared heap.
SEC("perf_event")
int after_marking(struct trap* trap) {
  const __u64 start = bpf_ktime_get_ns();
  struct ocs_heap* heap = own_heap();
  if (!heap) heap = find_heap(user_word(first_argument(&trap->registers) + 8ULL * OCS_HEAP_OWNER));
  if (!heap) return 0;
  struct ocs_old_samples* old = &heap->old;
  check_for_compaction(old);
  // After a cycle that we missed, a dead block's place may have been used again.
  const __u64 cycles = user_word(old->cycles);
  const bool missed = old->cycles_seen != 0 && cycles > old->cycles_seen;
  old->cycles_seen = cycles + 1;
  const __u64 dead = old->dead_colour == 0 ? 0 : user_word(old->dead_colour) & COLOUR_BITS;
  drop_blocks(old, missed ? LOSE_ALL : dead);
  old->cycle_start = start;
  count_trap(&heap->counts.minor_traps, start);
  return 0;
}
