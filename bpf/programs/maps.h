// The BPF maps and settings that userspace shares with the BPF programs.
#pragma once

#include "bpf/abi/records.h"
#include "bpf/programs/kernel_types.h"

// Userspace sets the `const volatile` settings before it loads the BPF programs.
const volatile __u64 budget_ns = 0;  // A timer tick may cost `budget_ns` on average.
const volatile __u64 ring_bytes = 0;
const volatile __u32 follow_every_exec = false;
const volatile __s64 only_user = -1;
const volatile __s64 only_owner = -1;
const volatile __u32 track_owners = false;
const volatile __u32 watch_heaps = false;
const volatile __u64 interval_ns = 1;

// A map declared with SIZED_BY_SOURCE entries takes no memory. Userspace enlarges it before
// loading, if the kind of sample that needs it is being recorded.
enum { SIZED_BY_SOURCE = 1 };

struct ocs_counters counters = {0};

// `pool` holds the unwind tables. Userspace creates it and its segments, each of which is an array
// map with one entry.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
  __uint(max_entries, OCS_MAX_SEGMENTS);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u32));
} pool SEC(".maps");

// The maps of processes grow with the job. Preallocated, they would take 3 MiB.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, OCS_MAX_PROCESSES);
  __type(key, __u32);
  __type(value, struct ocs_process);
} processes SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, OCS_MAX_PROCESSES);
  __type(key, __u32);
  __type(value, struct ocs_space);
} spaces SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

// A wake-up costs more than a stack walk, so userspace polls the ring buffer, and is woken only
// when that is over an eighth full.
OCS_INLINE __u64 wakeup_flags(void) {
  return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > ring_bytes / 8 ? BPF_RB_FORCE_WAKEUP
                                                                      : BPF_RB_NO_WAKEUP;
}

OCS_INLINE bool send(void* record, __u64 size) {
  return bpf_ringbuf_output(&ring, record, size, wakeup_flags()) == 0;
}
