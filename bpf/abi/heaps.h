// What userspace and the kernel share in order to sample allocation. docs/allocations.md has the
// method.
#pragma once

#include "bpf/abi/types.h"

enum {
  OCS_MAX_HEAPS = 128,
  // Each of two watchpoints alternates between two of these, so that one is never changed while
  // armed.
  OCS_WATCHES = 4,
  OCS_MAX_YOUNG_SAMPLES = 1024,
  // Of the blocks that the compiler allocates together, with their headers.
  OCS_MAX_YOUNG_WORDS = 257,
};

enum ocs_source { OCS_FROM_TIMER, OCS_FROM_MINOR_HEAP, OCS_FROM_MAJOR_HEAP };

// A pass is the time from one minor collection to the next. It is known by the bits of the
// runtime's count of minor words, which changes then and only then.
struct ocs_watch {
  __u64 address;
  __u64 bytes;  // What a hit stands for.
  // In this pass the word is already allocated, so a write to it is no allocation.
  __u64 used_pass;
};

// A sample whose block has yet to meet the collector.
struct ocs_young_sample {
  __u64 time;
  __u64 start;  // Of the blocks that were allocated together.
  __u32 tid;
  __u32 word;
};

struct ocs_trap_costs {
  __u64 count;
  __u64 bpf_ns;
  __u64 slowed_ticks;  // Of the timer, in an instruction that a watchpoint slows by being on.
};

// The minor heap of an OCaml 4 process, or of a domain.
struct ocs_heap {
  __u64 young_pointer;  // The addresses of these fields of Caml_state.
  __u64 minor_words;
  struct ocs_watch watches[OCS_WATCHES];
  __u64 watchpoints_on;

  // The kernel writes the rest.
  __u64 ticks;  // Of the timer, in its threads.
  struct ocs_trap_costs minor_traps;
  struct ocs_trap_costs major_traps;
  __u64 major_bytes;  // Of all its hits.
  __u64 unfollowed;   // Samples whose fate in the collection is unknown.
  __u64 pass;         // That of `young`.
  __u64 young_count;
  __u64 next;  // While they are being looked at.
  __u64 header;
  struct ocs_young_sample young[OCS_MAX_YOUNG_SAMPLES];
};
OCS_ASSERT_SIZE(struct ocs_heap, 224 + 24 * OCS_MAX_YOUNG_SAMPLES);

// Finds a heap by a thread's id, or by the address of its Caml_state.
struct ocs_heap_key {
  __u64 pid;
  __u64 thread_or_state;
};
OCS_ASSERT_SIZE(struct ocs_heap_key, 16);
