// Measures the machine's speed with three fixed benchmarks, for diff. They run in a timer's tick,
// so they see the very CPU and moment at which the sampled program runs.
#pragma once

#include "bpf/programs/sample.h"

enum {
  // One run of the benchmarks takes about 3 us, which is too much for every tick.
  TICKS_PER_PROBE = 16,
  LATENCY_ROUNDS = 64,
  THROUGHPUT_ROUNDS = 128,
  CACHE_LOADS = 8,
  // After this many ticks, an idle host still has the lines in a cache, and a busy one has not.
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

// The loops count up to a checked bound, as Linux 6.1's verifier cannot see a countdown end.

// Each step waits for the last, so only the clock rate matters. Returns the time in nanoseconds.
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

// No step waits for another, so they fill the core, and slow down when another hardware thread
// shares it.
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

// Loads the same few lines each time, one after the other, so the time tells how far other work has
// pushed them out. They lie at the end of the pool's first segment, which the walker seldom reads.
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
  // A round of each brings its code into the cache. A miss would add a fifth to the time.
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
