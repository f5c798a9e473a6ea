// The speed probe: three fixed micro-benchmarks that measure the machine's speed for
// `ocsampled diff`. Running in a timer tick, they see the same CPU and moment as the profiled
// program.
#pragma once

#include "bpf/programs/sample.h"

enum {
  // One run of the speed probe takes about 3 us, which is too much for every timer tick.
  TICKS_PER_PROBE = 16,
  LATENCY_ROUNDS = 64,
  THROUGHPUT_ROUNDS = 128,
  CACHE_LOADS = 8,
  // The cache benchmark reloads its lines after TICKS_IN_CACHE ticks. By then an idle machine still
  // has them in a cache, and a busy one has evicted them.
  TICKS_IN_CACHE = 2,
  LONGEST_CACHE_NS = 8000,
};

const volatile __u32 probes_speed = false;
struct ocs_speed_probe speed_probe = {0};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u32);
} probe_ticks SEC(".maps");

// The benchmarks' loops count up to a checked bound, as Linux 6.1's verifier cannot prove that a
// countdown ends.

// Returns the nanoseconds for a chain of dependent operations, which only the clock rate affects.
OCS_VERIFIED_ONCE int time_latency(__u64 rounds, __u64 value) {
  if (rounds > LATENCY_ROUNDS) return 0;
  OCS_OPAQUE(rounds);
  const __u64 start = bpf_ktime_get_ns();
  OCS_ROLLED
  for (__u64 round = 0; round < rounds; round++) {
    OCS_OPAQUE(round);
    OCS_UNROLLED
    for (int i = 0; i < 4; i++) {
      value = value * 3 + 1;
      OCS_OPAQUE(value);
    }
  }
  return (int)(bpf_ktime_get_ns() - start);
}

// Returns the nanoseconds for a run of independent operations, which saturate the core and so slow
// down when an SMT sibling is busy.
OCS_VERIFIED_ONCE int time_throughput(__u64 rounds) {
  if (rounds > THROUGHPUT_ROUNDS) return 0;
  OCS_OPAQUE(rounds);
  const __u64 start = bpf_ktime_get_ns();
  OCS_ROLLED
  for (__u64 round = 0; round < rounds; round++) {
    OCS_OPAQUE(round);
    OCS_UNROLLED
    for (__u32 i = 1; i <= 32; i++) {
      __u32 value = i;
      OCS_OPAQUE(value);
    }
  }
  return (int)(bpf_ktime_get_ns() - start);
}

// Returns the nanoseconds for dependent loads of the same few cache lines, which tells how far
// other work has evicted them. The lines are in a part of the table pool that is seldom read.
OCS_VERIFIED_ONCE int time_cache(void) {
  const __u32* words = ocs_find_line(0, 0);
  if (!words) return 0;
  __u64 random = bpf_get_smp_processor_id();
  const __u64 start = bpf_ktime_get_ns();
  OCS_UNROLLED
  for (int i = 0; i < CACHE_LOADS; i++) {
    random = random * 1103515245 + 12345;
    __u64 index = random >> 8 | OCS_SEGMENT_WORDS / 4 * 3;
    OCS_OPAQUE(index);
    random += *(volatile const __u32*)&words[index & (OCS_SEGMENT_WORDS - 1)];
  }
  return (int)(bpf_ktime_get_ns() - start);
}

OCS_VERIFIED_ONCE int probe_speed(void) {
  const __u32 key = 0;
  __u32* ticks = bpf_map_lookup_elem(&probe_ticks, &key);
  if (!ticks) return 0;
  const __u32 phase = (*ticks)++ % TICKS_PER_PROBE;
  if (phase != 0 && phase != TICKS_IN_CACHE) return 0;
  const __u64 cache_ns = (__u32)time_cache();
  if (phase == 0) return 0;
  // One round of each benchmark warms the instruction cache. A miss would add a fifth to the time.
  time_latency(1, 0);
  time_throughput(1);
  const __u64 latency_speed = OCS_SPEED_SCALE / ((__u32)time_latency(LATENCY_ROUNDS, 0) | 1);
  const __u64 speed = OCS_SPEED_SCALE / ((__u32)time_throughput(THROUGHPUT_ROUNDS) | 1);
  __sync_fetch_and_add(&speed_probe.runs, 1);
  __sync_fetch_and_add(&speed_probe.latency_speed, latency_speed);
  __sync_fetch_and_add(&speed_probe.throughput_speed, speed);
  __sync_fetch_and_add(&speed_probe.throughput_speed_squared, speed * speed);
  __sync_fetch_and_add(&speed_probe.cache_ns,
                       cache_ns < LONGEST_CACHE_NS ? cache_ns : LONGEST_CACHE_NS);
  return 0;
}
