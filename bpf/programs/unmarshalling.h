// Samples the blocks that Marshal puts straight into the major heap. They bypass `caml_alloc_shr`,
// and no debug register is left for them, so a timer tick samples the block that is being read.
#pragma once

#include "bpf/programs/lifetimes.h"

// Returns a block of the value that the thread is unmarshalling, or 0. The runtime has its table of
// blocks only during that time.
OCS_INLINE __u64 unmarshalled_block(const struct ocs_unmarshalling* variables) {
  const __u64 base = variables->base == 0 ? 0 : user_word(variables->base);
  if (variables->table == 0 || (variables->base != 0 && base == 0)) return 0;
  const __u64 table = user_word(base + variables->table);
  const __u64 count = table == 0 ? 0 : user_word(base + variables->count);
  // The runtime may count the latest block before it has entered it in the table.
  return count == 0 ? 0 : user_word(table + 8 * (count < 2 ? 0 : count - 2));
}

// Tracks a block for the timer's sample of `time`, which userspace turns into an allocation sample.
// A small value is one allocation in the minor heap, where the watchpoint samples it.
OCS_INLINE void track_unmarshalled(struct ocs_heap* heap, __u64 time) {
  const __u64 block = unmarshalled_block(&heap->unmarshalling);
  if (block == 0 || block - user_word(heap->young_pointer) <= 8 * OCS_MAX_YOUNG_WORDS) return;
  heap->counts.unmarshalling_ticks++;
  track_block(heap, time, block, MAX_UNPROMOTED_SAMPLES);
}
