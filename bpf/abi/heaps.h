// What userspace and BPF share to sample allocation. docs/allocations.md has the method.
#pragma once

#include "bpf/arch/types.h"

enum {
  OCS_MAX_HEAPS = 128,
  OCS_MAX_HEAP_KEYS = 4096,
  // The watchpoint has two slots, so that an armed slot is never rewritten.
  OCS_WATCHES = 2,
  OCS_MAX_OLD_SAMPLES = 8192,
  OCS_MAX_YOUNG_SAMPLES = 1024,
  // The compiler allocates at most this many words at once, with the blocks' headers.
  OCS_MAX_YOUNG_WORDS = 257,
};

// A watched word of the minor heap. A pass is the time between two minor collections, and its
// number is the runtime's count of minor words, which changes then and only then.
struct ocs_watch {
  __u64 address;
  __u64 bytes;  // A hit stands for this many bytes.
  // In this pass the word is already allocated, so a write to it is no allocation.
  __u64 used_cycle;
};

// A sample whose block has yet to meet the collector.
struct ocs_young_sample {
  __u64 time;
  __u64 start;  // The blocks that were allocated together start here.
  __u32 tid;
  __u32 word;
};

// A sample whose block is in the major heap.
struct ocs_old_sample {
  __u64 time;
  __u64 block;
};

// The samples that are followed until they die, oldest first. A major cycle finds which blocks were
// alive when it began, and takes all later ones for alive too.
struct ocs_old_samples {
  // These four are addresses in the process, or 0 where its release has no such thing.
  __u64 phase;
  __u64 dead_colour;
  __u64 cycles;
  __u64 compactions;

  __u64 cycles_seen;  // It is one more than the runtime's count at the last cycle that we saw.
  __u64 compactions_seen;
  __u64 count;
  __u64 cycle_start;  // The current cycle began no sooner, and so judges the first `judged`.
  __u64 judged;
  __u64 proven_at;  // The first `proven` were alive at this time.
  __u64 proven;
  __u64 next;  // These four are the state of old_block_loop.
  __u64 kept;
  __u64 kept_judged;
  __u64 verdict;
  struct ocs_old_sample samples[OCS_MAX_OLD_SAMPLES];
};

struct ocs_trap_costs {
  __u64 count;
  __u64 bpf_ns;
  __u64 slowed_ticks;  // These timer ticks fell in an instruction that watchpoints slow down.
};

// What the BPF programs have counted in one heap.
struct ocs_heap_counts {
  __u64 ticks;  // The timer has ticked this often in the heap's threads.
  struct ocs_trap_costs minor_traps;
  struct ocs_trap_costs major_traps;
  __u64 major_bytes;  // The sum over all hits of the major heap's breakpoint.
  __u64 unfollowed;   // The samples that could not be followed through a collection.
  __u64 young;        // The samples in ocs_heap.young.
};

// The minor heap of an OCaml 4 process, or of a domain.
struct ocs_heap {
  __u64 young_pointer;  // These two are the addresses of fields of Caml_state.
  __u64 minor_words;
  struct ocs_watch watches[OCS_WATCHES];
  __u64 watchpoint_on;
  __u64 major_at_return;  // The major heap's breakpoint is at a return, and so sees the new block.

  // The kernel writes the rest.
  struct ocs_heap_counts counts;
  __u64 cycle;  // The samples in `young` are of this minor cycle.
  __u64 next;   // `next` and `header` are the state of young_block_loop.
  __u64 header;
  struct ocs_young_sample young[OCS_MAX_YOUNG_SAMPLES];
  struct ocs_old_samples old;
};
OCS_ASSERT_SIZE(struct ocs_heap, 304 + 24 * OCS_MAX_YOUNG_SAMPLES + 16 * OCS_MAX_OLD_SAMPLES);

// Finds a heap by a thread's id, or by the address of its Caml_state.
struct ocs_heap_key {
  __u64 pid;
  __u64 thread_or_state;
};
OCS_ASSERT_SIZE(struct ocs_heap_key, 16);
