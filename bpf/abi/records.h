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
  // Parts, which belong to a later record with the same thread and time.
  OCS_RECORD_TOKENS,     // ocs_sample: the leafward part of a long stack.
  OCS_RECORD_PAGE,       // ocs_page
  OCS_RECORD_REGISTERS,  // ocs_snapshot: with the pages before it, a stack for the host to walk.
  // Whole messages.
  OCS_RECORD_SAMPLE,     // ocs_sample
  OCS_RECORD_PARTING,    // ocs_snapshot: a thread's stack just before exit or exec destroys it.
  OCS_RECORD_EXEC,       // ocs_exec
  OCS_RECORD_EXIT,       // ocs_exit
  OCS_RECORD_PROMOTION,  // ocs_header, with the thread and time of the allocation's sample.
};

// Process and thread ids are those of the profiler's PID namespace. Times are CLOCK_MONOTONIC.
struct ocs_header {
  __u64 time;
  __u32 pid;
  __u32 tid;
  __u16 type;
  __u16 size;   // Of the variable part, in its own units.
  __u32 owner;  // Who may see it: the process's user, or root if it is set-uid or not dumpable.
};
OCS_ASSERT_SIZE(struct ocs_header, 24);

struct ocs_sample {
  struct ocs_header header;
  __u64 as_of;  // Of the space that the walk used.
  __u32 weight;
  __u32 status;
  __u64 domain_state;  // r14 and r15, in case they are what OCaml code keeps there.
  __u64 young_pointer;
  __u64 bytes;   // Of an allocation, before thinning.
  __u32 source;  // An ocs_source.
  // For a hit in the minor heap, the index of its word in what was allocated together. For the
  // timer, the collector's phase plus one, or 0.
  __u32 word;
  char name[OCS_NAME_BYTES];
  __u64 tokens[OCS_CHUNK_TOKENS];
};
OCS_ASSERT_SIZE(struct ocs_sample, 88 + 8 * OCS_CHUNK_TOKENS);

struct ocs_page {
  struct ocs_header header;
  __u64 address;
  __u8 bytes[OCS_PAGE_SIZE];
};
OCS_ASSERT_SIZE(struct ocs_page, 32 + OCS_PAGE_SIZE);

struct ocs_snapshot {
  struct ocs_header header;
  struct ocs_registers registers;
};
OCS_ASSERT_SIZE(struct ocs_snapshot, 168);

struct ocs_exec {
  struct ocs_header header;
  char arguments[OCS_COMMAND_BYTES];  // Each ends with a zero byte.
};
OCS_ASSERT_SIZE(struct ocs_exec, 24 + OCS_COMMAND_BYTES);

struct ocs_exit {
  struct ocs_header header;
  __u64 cpu_ns;
  __u64 wait_status;
};
OCS_ASSERT_SIZE(struct ocs_exit, 40);

// A process that is sampled. Userspace adds the first ones and removes them all; BPF adds the rest.
struct ocs_process {
  __u64 since;        // Its last fork or exec. An older ocs_space describes some other program.
  __u64 memory;       // Its mm_struct, or 0 until it is first seen. Another one means mid-exec.
  __u32 awaits_exec;  // Still the profiler's own child, which has yet to become the command.
  __u32 owner;        // As last seen.
};
OCS_ASSERT_SIZE(struct ocs_process, 24);

struct ocs_counters {
  __u64 bpf_ns;
  __u64 lost_weight;       // Of samples that found the ring buffer full.
  __u64 missed_processes;  // That found the process map full.
  __u64 skipped_32_bit;    // Timer ticks.
  __u64 lost_allocations;
};
OCS_ASSERT_SIZE(struct ocs_counters, 40);
