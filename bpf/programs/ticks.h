// Drops most timer ticks that are due to a hypervisor's steal time, which CPU clocks leave out.
#pragma once

#include "bpf/programs/maps.h"

// A burst is a run of ticks less than 1/32 of the sampling interval apart. Two ticks often come so
// close by chance, but three only once in 1,000 ticks.
enum { BURST_GAP_DIVISOR = 32, TICKS_KEPT_OF_BURST = 2 };

struct burst {
  __u64 last_tick;
  __u64 ticks;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct burst);
} bursts SEC(".maps");

// When a virtual CPU runs again, all of its timers that fell due meanwhile fire in one interrupt.
OCS_INLINE bool is_overdue_tick(void) {
  const __u32 key = 0;
  struct burst* burst = bpf_map_lookup_elem(&bursts, &key);
  if (!burst) return false;
  const __u64 now = bpf_ktime_get_ns();
  if (now - burst->last_tick > interval_ns / BURST_GAP_DIVISOR) burst->ticks = 0;
  burst->last_tick = now;
  return ++burst->ticks > TICKS_KEPT_OF_BURST;
}
