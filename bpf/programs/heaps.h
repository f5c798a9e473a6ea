// What the BPF programs for allocation sampling share: the maps of watched heaps, and the
// accounting of the time spent in breakpoint traps.
#pragma once

#include "bpf/abi/heaps.h"
#include "bpf/programs/processes.h"

enum { LONGEST_TRAP_NS = 200000 };

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, SIZED_BY_SOURCE);
  __type(key, __u32);
  __type(value, struct ocs_heap);
} heaps SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, SIZED_BY_SOURCE);
  __type(key, __u32);
  __type(value, struct ocs_old_samples);
} tracked_blocks SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, SIZED_BY_SOURCE);
  __type(key, struct ocs_heap_key);
  __type(value, __u32);
} heap_indexes SEC(".maps");

// `struct trap` has the layout of the kernel's `struct bpf_perf_event_data`.
struct trap {
  struct ocs_saved_registers registers;
  __u64 sample_period;
  __u64 address;
};

OCS_INLINE const __u32* find_index(__u64 thread_or_state) {
  const struct ocs_heap_key key = {visible_pid(bpf_get_current_task_btf()), thread_or_state};
  return bpf_map_lookup_elem(&heap_indexes, &key);
}

OCS_INLINE struct ocs_heap* find_heap(__u64 thread_or_state) {
  const __u32* index = thread_or_state == OCS_WHOLE_PROCESS ? 0 : find_index(thread_or_state);
  return index ? bpf_map_lookup_elem(&heaps, index) : 0;
}

OCS_INLINE struct ocs_old_samples* tracked_blocks_of(const struct ocs_heap* heap) {
  const __u32 index = (__u32)heap->tracked_blocks;
  return bpf_map_lookup_elem(&tracked_blocks, &index);
}

OCS_INLINE struct ocs_heap* own_heap(void) {
  return find_heap(visible_id(bpf_get_current_task_btf()));
}

OCS_INLINE __u64 words_with_header(__u64 header) { return (header >> 10) + 1; }

// A trap that seems longer than LONGEST_TRAP_NS has most likely lost its virtual CPU. Counting all
// that time would turn the breakpoints off for long, and give the next hits a huge weight.
OCS_INLINE void count_trap(struct ocs_trap_costs* costs, __u64 start) {
  const __u64 ns = bpf_ktime_get_ns() - start;
  costs->count++;
  costs->bpf_ns += ns < LONGEST_TRAP_NS ? ns : LONGEST_TRAP_NS;
}
