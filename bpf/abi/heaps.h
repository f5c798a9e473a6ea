// The structs that userspace and BPF share to sample allocation. docs/allocations.md has the
// method.
#pragma once

#include "bpf/arch/types.h"

enum {
  OCS_MAX_HEAPS = 128,
  OCS_MAX_HEAP_KEYS = 4096,
  // A heap has two `ocs_watch` slots for its one watchpoint, so that userspace never rewrites the
  // slot that is armed.
  OCS_WATCHES = 2,
  OCS_MAX_OLD_SAMPLES = 8192,
  OCS_MAX_YOUNG_SAMPLES = 1024,
  // OCaml code allocates at most this many words in the minor heap at once, headers included.
  OCS_MAX_YOUNG_WORDS = 257,
};

// A word of the minor heap that has a hardware watchpoint. A minor cycle is identified by the
// runtime's count of minor words, which changes at each minor collection and only then.
struct ocs_watch {
  __u64 address;
  __u64 bytes;  // A hit of the watchpoint stands for `bytes` of allocation.
  // In minor cycle `used_cycle` the watched word is already allocated, so a write is a mutation.
  __u64 used_cycle;
};

// An allocation sample whose block is still in the minor heap, awaiting a minor collection.
struct ocs_young_sample {
  __u64 time;
  __u64 start;  // `start` is the lowest address of the blocks that were allocated together.
  __u32 tid;
  __u32 word;
};

// An allocation sample whose block is in the major heap.
struct ocs_old_sample {
  __u64 time;
  __u64 block;
  __u64 compactions;  // `block` is stale once the runtime has counted more compactions than this.
};

// The sampled blocks of a process's major heap that are tracked until they die, oldest first. A
// major cycle only tests the blocks that existed when it began, and treats all later ones as alive.
struct ocs_old_samples {
  __u64 pid;  // `pid` is 0 while the entry is not in use.
  // The addresses of four GC variables in the process, or 0 where its OCaml release lacks one.
  __u64 phase;
  __u64 dead_colour;
  __u64 cycles;
  __u64 compactions;

  // `cycles_seen` is 1 + the runtime's count of major cycles when `after_marking` last ran.
  __u64 cycles_seen;
  __u64 count;  // Domains that add blocks at once can take `count` past the size of `samples`.
  // The current major cycle began at or after `cycle_start`, when the first `before_cycle` samples
  // already existed.
  __u64 cycle_start;
  __u64 before_cycle;
  __u64 proven_at;  // The blocks of the first `proven` samples were alive at `proven_at`.
  __u64 proven;
  // The fields from `next` to `compactions_now` are the state of `old_block_loop`.
  __u64 next;
  __u64 kept;
  __u64 kept_before_cycle;
  __u64 drop_colour;
  __u64 compactions_now;
  struct ocs_old_sample samples[OCS_MAX_OLD_SAMPLES];
};
OCS_ASSERT_SIZE(struct ocs_old_samples, 128 + 24 * OCS_MAX_OLD_SAMPLES);

// The addresses of the runtime's table of unmarshalled blocks, and of their count. If `base` is not
// 0, they are offsets from the pointer that is stored there.
struct ocs_unmarshalling {
  __u64 base;
  __u64 table;
  __u64 count;
};

struct ocs_trap_costs {
  __u64 count;
  __u64 bpf_ns;
};

// The counters that the BPF programs keep for one watched heap.
struct ocs_heap_counts {
  __u64 ticks;  // `ticks` counts the timer ticks in the threads that use the heap.
  // `string_ticks` counts those in `rep movs` or `rep stos`, which a watchpoint slows down.
  __u64 string_ticks;
  // `unmarshalling_ticks` counts those in which a value was read into the major heap.
  __u64 unmarshalling_ticks;
  __u64 queued_ns;  // `queued_ns` is the time that those threads have waited for a CPU.
  __u64 switches;   // `switches` counts the times that they have left a CPU.
  __u64 tick_ns;    // `tick_ns` is the BPF time of their timer ticks.
  struct ocs_trap_costs minor_traps;
  struct ocs_trap_costs major_traps;
  // `major_bytes` sums the block sizes over all hits of the breakpoint on `caml_alloc_shr`.
  __u64 major_bytes;
  // `untracked` counts the allocation samples for which it is unknown whether they were promoted.
  __u64 untracked;
  __u64 young;  // `young` is the number of samples in `ocs_heap.young`.
};

// The state of allocation sampling for one minor heap: an OCaml 4 process's, or a domain's.
struct ocs_heap {
  __u64 pid;             // `pid` is 0 while the entry is not in use.
  __u64 tracked_blocks;  // The index of the process's entry in the map of that name.
  // `young_pointer` and `minor_words` are the addresses of those fields of Caml_state.
  __u64 young_pointer;
  __u64 minor_words;
  struct ocs_unmarshalling unmarshalling;
  struct ocs_watch watches[OCS_WATCHES];
  // `major_at_return` is set if the breakpoint on `caml_alloc_shr` is at its return, where the new
  // block's address is known.
  __u64 major_at_return;

  // The BPF programs write all the fields from `counts` on.
  struct ocs_heap_counts counts;
  __u64 last_thread;  // The thread of the last timer tick had these two counts of its own then.
  __u64 last_queued_ns;
  __u64 last_switches;
  __u64 cycle;  // The samples in `young` were taken in minor cycle `cycle`.
  __u64 next;   // `next` and `header` are the state of `young_block_loop`.
  __u64 header;
  struct ocs_young_sample young[OCS_MAX_YOUNG_SAMPLES];
};
OCS_ASSERT_SIZE(struct ocs_heap, 264 + 24 * OCS_MAX_YOUNG_SAMPLES);

// The key that finds a process's watched heap, by a thread's id or by the address of Caml_state.
// With OCS_WHOLE_PROCESS, it finds the process's tracked blocks.
enum { OCS_WHOLE_PROCESS = 0 };
struct ocs_heap_key {
  __u64 pid;
  __u64 thread_or_state;
};
OCS_ASSERT_SIZE(struct ocs_heap_key, 16);
