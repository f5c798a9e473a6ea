// The records and counters that the BPF programs pass to userspace.
#pragma once

#include "bpf/abi/heaps.h"
#include "bpf/abi/tables.h"

enum {
  // Stack walks run with interrupts off, so their depth must be bounded.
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
//   3           the entry of a function that awaits an Lwt callback
//   5           an ocs_label
//   otherwise   a user frame; the 16 bits hold its size if OCaml's frame tables gave one
// A user frame's address is one past a byte of the instruction that it is running, as a return
// address is.
enum { OCS_TAG_REPEAT = 1, OCS_TAG_AWAITER = 3, OCS_TAG_LABEL = 5, OCS_TAG_KERNEL = 0xffff };

// A frame that is no code. A callback's frame is followed by its awaiters, then by the reason if
// their chain is cut, and then by OCS_AWAITED_BY.
enum ocs_label {
  OCS_AWAITED_BY,
  OCS_CHAIN_TOO_LONG,
  OCS_CHAIN_MOVING,
  OCS_CHAIN_UNREADABLE,
  OCS_NOT_SAMPLED,  // OCS_NOT_SAMPLED is the stack of a turn, until its handler is known.
  OCS_LABEL_COUNT,
};

OCS_INLINE __u64 ocs_token_tag(__u64 token) { return token >> OCS_ADDRESS_BITS; }
OCS_INLINE __u64 ocs_token_address(__u64 token) { return token & ((1ULL << OCS_ADDRESS_BITS) - 1); }
OCS_INLINE __u64 ocs_token(__u64 tag, __u64 payload) { return tag << OCS_ADDRESS_BITS | payload; }
OCS_INLINE __u64 ocs_repeat_token(__u64 period, __u32 count) {
  return ocs_token(OCS_TAG_REPEAT, period << 32 | count);
}
OCS_INLINE __u32 ocs_repeat_period(__u64 token) { return (__u32)(ocs_token_address(token) >> 32); }
OCS_INLINE __u32 ocs_repeat_count(__u64 token) { return (__u32)token; }

// The types of ring buffer record, with their structs. The first three are parts of a later record
// that has the same thread and time.
//   TOKENS        ocs_sample: the innermost frames of a long stack
//   PAGE          ocs_page: one page of a stack copy
//   REGISTERS     ocs_thread_state: the end of a stack copy for deferred unwinding
//   SAMPLE        ocs_sample
//   FINAL_STACK   ocs_thread_state: the end of a stack copy taken just before exit or exec
//   EXEC, EXIT    ocs_exec, ocs_exit
//   PROMOTION     ocs_header, with the thread and time of the promoted block's allocation sample
//   DEATH         ocs_death
//   OUTPUT        ocs_output
enum ocs_record_type {
  OCS_RECORD_TOKENS,
  OCS_RECORD_PAGE,
  OCS_RECORD_REGISTERS,
  OCS_RECORD_SAMPLE,
  OCS_RECORD_FINAL_STACK,
  OCS_RECORD_EXEC,
  OCS_RECORD_EXIT,
  OCS_RECORD_PROMOTION,
  OCS_RECORD_DEATH,
  OCS_RECORD_OUTPUT,
};

// The start of every ring buffer record. Ids are those of the profiler's PID namespace, and times
// are on CLOCK_MONOTONIC.
struct ocs_header {
  __u64 time;
  __u32 pid;
  __u32 tid;
  __u16 type;
  __u16 size;  // `size` counts the tokens or bytes that follow the record's fixed part.
  // `owner` is the user who may see the process: its uid, or 0 if it is set-uid or not dumpable.
  __u32 owner;
};
OCS_ASSERT_SIZE(struct ocs_header, 24);

// The kinds of sample, and some of their labels, numbered as in symbolizer/model/series.h.
enum { OCS_SERIES_CPU, OCS_SERIES_ALLOCATION, OCS_SERIES_WAIT, OCS_SERIES_TURN };
enum { OCS_IN_MAJOR_HEAP = 1, OCS_COUNTED = 64, OCS_START_UNSEEN = 1 << 11, OCS_WAITED = 1 << 12 };

// A sample's `detail` refines its innermost user frame. OCS_FIRST_WORD + n says that the frame
// wrote word n of an allocation by OCaml code, and OCS_FIRST_GC_PHASE + n that the GC was in phase
// n. Userspace gives the frames of OCS_TAG_AWAITER the detail OCS_AWAITER.
enum {
  OCS_NO_DETAIL,
  OCS_FIRST_WORD,
  OCS_AWAITER = 503,
  OCS_FIRST_GC_PHASE = 504,
  OCS_DETAILS = 512
};

struct ocs_sample {
  struct ocs_header header;
  __u64 as_of;  // The stack walk used the memory mappings that were known at time `as_of`.
  __u32 weight;
  __u32 status;
  // `domain_state` and `young_pointer` are read from the registers in which OCaml code keeps them.
  __u64 domain_state;
  __u64 young_pointer;
  __u64 value;  // `value` is in the unit of the series, and is yet to be multiplied by `weight`.
  __u16 series;
  __u16 labels;
  __u32 detail;
  // `queued` is the part of a wait's `value` that the thread spent on the run queue after waking.
  __u64 queued;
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
  char arguments[OCS_COMMAND_BYTES];  // Each command-line argument ends with a zero byte.
};
OCS_ASSERT_SIZE(struct ocs_exec, 24 + OCS_COMMAND_BYTES);

struct ocs_exit {
  struct ocs_header header;
  __u64 cpu_ns;
  __u32 wait_status;
  // `omits_threads` is set if other threads are still exiting, so that `cpu_ns` lacks their time.
  __u32 omits_threads;
  __u64 ticks;  // `ticks` is the final value of `ocs_process.ticks`.
  // `peak_pages` is the largest resident size, or 0 if that was before the last exec.
  __u64 peak_pages;
};
OCS_ASSERT_SIZE(struct ocs_exit, 56);

// A process's write to standard output or error. If the write is too long for `text`, one half of
// `text` has its start and the other its end.
struct ocs_output {
  struct ocs_header header;
  // A `descriptor` of 0 marks the start of a flood: writes over the rate limit, only counted.
  __u32 descriptor;
  __u16 is_cut;
  // `was_held` marks the last write of an output flood, which was already counted as dropped.
  __u16 was_held;
  char text[OCS_OUTPUT_BYTES];
};
OCS_ASSERT_SIZE(struct ocs_output, 32 + OCS_OUTPUT_BYTES);

// Reports that a sampled block has died or is no longer tracked. The header has the process and
// time of the block's allocation sample.
struct ocs_death {
  struct ocs_header header;
  __u64 alive_at;  // `alive_at` is 0 if no major cycle found the block alive.
  __u64 dead_at;   // `dead_at` is 0 if tracking lost the block before it died.
};
OCS_ASSERT_SIZE(struct ocs_death, 40);

// A process that is sampled. Userspace adds the first ones and removes them all. BPF adds the
// others at fork and exec.
struct ocs_process {
  // `since` is the time of the last fork or exec. An older `ocs_space` describes another program.
  __u64 since;
  // `memory` is the address of the process's `mm_struct`, or 0 until the first sample. The task's
  // own pointer differs from it during an exec.
  __u64 memory;
  // `awaits_exec` is set for the profiler's child until it has execed the command to be profiled.
  __u32 awaits_exec;
  __u32 owner;
  // `last_write` and `output_level` are the leaky bucket that limits the rate of output records.
  __u64 last_write;
  __u64 output_level;
  // `ticks` counts the timer ticks in the process since its fork, before any subsampling.
  __u64 ticks;
  __u64 earlier_peak_pages;  // The process's largest resident size before its last exec.
};
OCS_ASSERT_SIZE(struct ocs_process, 56);

// `ocs_speed_probe` has sums over the runs of the benchmarks in programs/speed_probe.h. A speed is
// OCS_SPEED_SCALE over the run's nanoseconds, so a run that lost its CPU counts for little.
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
  // `lost_weight` sums the weights of CPU samples that found the ring buffer full.
  __u64 lost_weight;
  // `missed_processes` counts the processes that did not fit in the process map.
  __u64 missed_processes;
  __u64 skipped_32_bit;  // `skipped_32_bit` counts the timer ticks in 32-bit processes.
  __u64 lost_allocations;
  __u64 lost_wait_ns;
  // `missed_waits` counts the times that a thread did not fit in the `thread_waits` map.
  __u64 missed_waits;
  // `dropped_writes` counts output writes that exceeded the rate limit or found the ring full.
  __u64 dropped_writes;
  __u64 lost_turns;
};
OCS_ASSERT_SIZE(struct ocs_counters, 72);
