// What the BPF programs tell userspace.
#pragma once

#include "bpf/abi/heaps.h"
#include "bpf/abi/tables.h"

enum {
  // Walks run with interrupts off, so they must end somewhere.
  OCS_MAX_DEPTH = 1 << 20,
  OCS_CHUNK_TOKENS = 1024,
  OCS_NAME_BYTES = 16,
  OCS_COMMAND_BYTES = 2048,
  OCS_OUTPUT_BYTES = 512,
  OCS_MAX_FLOODS = 256,
  OCS_MAX_PROCESSES = 16384,
};

// A stack is a sequence of 64-bit tokens, leaf first, told apart by their top 16 bits:
//   0xffff      a kernel address
//   1           a repeat: `count` more frames, each equal to the one `period` frames before it
//   otherwise   a user frame; the 16 bits hold its size if OCaml's frame tables gave one
// A user frame's address is one past a byte of the instruction that it is running, as a return
// address is.
enum { OCS_TAG_REPEAT = 1, OCS_TAG_KERNEL = 0xffff };

OCS_INLINE __u64 ocs_token_tag(__u64 token) { return token >> OCS_ADDRESS_BITS; }
OCS_INLINE __u64 ocs_token_address(__u64 token) { return token & ((1ULL << OCS_ADDRESS_BITS) - 1); }
OCS_INLINE __u64 ocs_token(__u64 tag, __u64 payload) { return tag << OCS_ADDRESS_BITS | payload; }
OCS_INLINE __u64 ocs_repeat_token(__u64 period, __u32 count) {
  return ocs_token(OCS_TAG_REPEAT, period << 32 | count);
}
OCS_INLINE __u32 ocs_repeat_period(__u64 token) { return (__u32)(ocs_token_address(token) >> 32); }
OCS_INLINE __u32 ocs_repeat_count(__u64 token) { return (__u32)token; }

enum ocs_record_type {
  // These three are parts of a later record that has the same thread and time.
  OCS_RECORD_TOKENS,     // ocs_sample: the leafward part of a long stack.
  OCS_RECORD_PAGE,       // ocs_page
  OCS_RECORD_REGISTERS,  // ocs_thread_state: with the pages before it, a stack for the host to
                         // walk.
  // These stand alone.
  OCS_RECORD_SAMPLE,       // ocs_sample
  OCS_RECORD_FINAL_STACK,  // ocs_thread_state: a thread's stack just before exit or exec destroys
                           // it.
  OCS_RECORD_EXEC,         // ocs_exec
  OCS_RECORD_EXIT,         // ocs_exit
  OCS_RECORD_PROMOTION,    // ocs_header, with the thread and time of the allocation's sample.
  OCS_RECORD_DEATH,        // ocs_death
  OCS_RECORD_OUTPUT,       // ocs_output
};

// Process and thread ids are those of the profiler's PID namespace. Times are CLOCK_MONOTONIC.
struct ocs_header {
  __u64 time;
  __u32 pid;
  __u32 tid;
  __u16 type;
  __u16 size;   // It counts the tokens or bytes that follow the fixed part.
  __u32 owner;  // The process's user may see it, or only root if it is set-uid or not dumpable.
};
OCS_ASSERT_SIZE(struct ocs_header, 24);

// These are the numbers of symbolizer/model/series.h.
enum { OCS_SERIES_CPU, OCS_SERIES_ALLOCATION, OCS_SERIES_WAIT };
enum { OCS_IN_MAJOR_HEAP = 1 };

// A sample's detail is what else it knows of its innermost user frame: nothing, or which word that
// has written of the blocks that it allocated together, or the collector's phase.
enum { OCS_NO_DETAIL, OCS_FIRST_WORD, OCS_FIRST_GC_PHASE = 504, OCS_DETAILS = 512 };

struct ocs_sample {
  struct ocs_header header;
  __u64 as_of;  // The walk used the mappings that were known at this time.
  __u32 weight;
  __u32 status;
  __u64 domain_state;  // These two are the values of the registers in which OCaml code keeps them.
  __u64 young_pointer;
  __u64 value;  // It is in the unit of the series, and is yet to be multiplied by the weight.
  __u16 series;
  __u16 labels;
  __u32 detail;
  __u64 queued;  // Of the value of a wait, this much was in the queue for a CPU after its wake-up.
  char name[OCS_NAME_BYTES];
  __u64 tokens[OCS_CHUNK_TOKENS];
};
OCS_ASSERT_SIZE(struct ocs_sample, 96 + 8 * OCS_CHUNK_TOKENS);

struct ocs_page {
  struct ocs_header header;
  __u64 address;
  __u8 bytes[OCS_PAGE_SIZE];
};
OCS_ASSERT_SIZE(struct ocs_page, 32 + OCS_PAGE_SIZE);

struct ocs_thread_state {
  struct ocs_header header;
  struct ocs_registers registers;
};
OCS_ASSERT_SIZE(struct ocs_thread_state, 24 + sizeof(struct ocs_registers));

struct ocs_exec {
  struct ocs_header header;
  char arguments[OCS_COMMAND_BYTES];  // Each ends with a zero byte.
};
OCS_ASSERT_SIZE(struct ocs_exec, 24 + OCS_COMMAND_BYTES);

struct ocs_exit {
  struct ocs_header header;
  __u64 cpu_ns;
  __u32 wait_status;
  __u32 omits_threads;  // Other threads are still exiting, and `cpu_ns` lacks their time.
  __u64 ticks;          // This is the last value of ocs_process.ticks.
};
OCS_ASSERT_SIZE(struct ocs_exit, 48);

// A write to standard output or error. Of a longer one, the text has the start and the end, in
// halves.
struct ocs_output {
  struct ocs_header header;
  __u32 descriptor;  // It is 0 for the start of a flood, whose writes are only counted.
  __u16 is_cut;
  __u16 was_held;  // The write was the last of a flood, and has been counted as dropped.
  char text[OCS_OUTPUT_BYTES];
};
OCS_ASSERT_SIZE(struct ocs_output, 32 + OCS_OUTPUT_BYTES);

// The end of following a sampled block. The header has the process and time of its sample.
struct ocs_death {
  struct ocs_header header;
  __u64 alive_at;  // It is 0 if no cycle found the block alive.
  __u64 dead_at;   // It is 0 if the block was lost track of.
};
OCS_ASSERT_SIZE(struct ocs_death, 40);

// A process that is sampled. Userspace adds the first ones and removes them all; BPF adds the rest.
struct ocs_process {
  __u64 since;        // It last forked or execed then, so an older ocs_space is of another program.
  __u64 memory;       // This is its mm_struct, or 0 at first. The pointer differs during an exec.
  __u32 awaits_exec;  // It is the profiler's child, and has yet to exec the command.
  __u32 owner;
  __u64 last_write;  // These two limit the rate of its output's records.
  __u64 output_level;
  __u64 ticks;  // The timer's ticks in the process since its fork, before any thinning.
};
OCS_ASSERT_SIZE(struct ocs_process, 48);

// Sums over the runs of the benchmarks in programs/speed_probe.h. A speed is OCS_SPEED_SCALE over
// the run's time in nanoseconds, so that a run which lost its CPU counts for little.
enum { OCS_SPEED_SCALE = 1 << 24 };
struct ocs_speed_probe {
  __u64 runs;
  __u64 latency_speed;
  __u64 throughput_speed;
  __u64 throughput_speed_squared;
  __u64 cache_ns;
};
OCS_ASSERT_SIZE(struct ocs_speed_probe, 40);

struct ocs_counters {
  __u64 bpf_ns;
  __u64 lost_weight;       // Samples of this much weight found the ring buffer full.
  __u64 missed_processes;  // These found the process map full.
  __u64 skipped_32_bit;    // These timer ticks were in 32-bit processes.
  __u64 lost_allocations;
  __u64 lost_wait_ns;
  __u64 missed_waits;    // These found the map of threads full.
  __u64 dropped_writes;  // These were in a flood, or found the ring buffer full.
};
OCS_ASSERT_SIZE(struct ocs_counters, 64);
