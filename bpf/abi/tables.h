// What userspace writes and the walker reads. All of it lives in the pool, an array of 32-bit
// words, and is found by its word index there. The pool is made of segments, each of which is a BPF
// map that exists only while it is used.
#pragma once

#include "bpf/arch/arch.h"

enum {
  OCS_SEGMENT_WORDS = 1 << 20,
  OCS_MAX_SEGMENTS = 80,
  OCS_POOL_WORDS = OCS_MAX_SEGMENTS * OCS_SEGMENT_WORDS,
  // Every struct in the pool fills one aligned line, and so lies in one segment.
  OCS_LINE_WORDS = 8,
  OCS_BUCKET_BITS = 8,
  OCS_BUCKET_BYTES = 1 << OCS_BUCKET_BITS,
  OCS_MAPPING_BITS = 12,
  OCS_MAX_MAPPINGS = 1 << OCS_MAPPING_BITS,
};

// How a walk ended. Everything after OCS_COMPLETE is a reason to mark the stack.
enum ocs_status {
  OCS_WALKING,
  OCS_COMPLETE,
  OCS_UNKNOWN_CODE,
  OCS_TABLE_PENDING,
  OCS_NO_RULE,
  OCS_CALLER_OVERWRITTEN,
  OCS_UNREADABLE_STACK,
  OCS_HIDDEN_PARENT,
  OCS_TOO_DEEP,
  OCS_NO_USER_STACK,
  OCS_BAD_FILE,
  OCS_UNOPENED_FILE,
  OCS_POOL_FULL,
  OCS_CODE_REPLACED,
  OCS_STACK_LOOP,
  OCS_STATUS_COUNT,
};

enum ocs_rule_kind {
  OCS_RULE_NONE,
  // The code has overwritten its return address, or is between two stacks.
  OCS_RULE_OVERWRITTEN,
  OCS_RULE_ROOT,
  OCS_RULE_RETURN,
  // RETURN from a function that realigns its stack: `saved` counts from the frame pointer.
  OCS_RULE_REALIGNED,
  // RETURN to the C function that called back into OCaml.
  OCS_RULE_CALLBACK,
  // RETURN in the parent of a clone system call, ROOT in the child.
  OCS_RULE_CLONE,
  // A raise has cut the stack. Its frame is gone, and the "return address" is a handler's start.
  OCS_RULE_HANDLER,
  OCS_RULE_SIGNAL,
};

// No aligned slot has these offsets, so ocs_rule.saved uses them as markers.
enum { OCS_UNCHANGED = 1, OCS_CLOBBERED = 3 };

// How to get from an instruction to its caller. The caller's stack pointer, the CFA, is
//   base + offset,  [base + load_offset] + offset  or  [[base + load_offset]] + offset
// for 0, 1 or 2 loads.
struct ocs_rule {
  __s32 offset;
  __s32 load_offset;
  __s32 return_slot;  // This and `saved` are offsets from the CFA.
  __s32 saved[OCS_TRACKED_REGISTERS];
  __u8 kind;
  __u8 base;
  __u8 loads;
  __u8 return_register;  // It is OCS_PC if the return address is in its slot.
  __u32 padding;
};
OCS_ASSERT_SIZE(struct ocs_rule, 32);

// The start of one file's table. The fields are word offsets from here.
//
// `call_sites` maps the return addresses of OCaml's frame tables to frame sizes, and `rows` maps
// the start of each run of instructions to an index into `rules`. Both have the same shape: one
// word for each bucket of OCS_BUCKET_BYTES of code, and one more, giving the offset of the bucket's
// first entry. An entry is (value << OCS_BUCKET_BITS | address in the bucket), and they are sorted
// by address. So neighbours in the code are neighbours here, which keeps cache misses down.
struct ocs_table {
  __u32 call_sites;
  __u32 rows;
  __u32 rules;
  __u32 buckets;
  __u32 padding[4];
};
OCS_ASSERT_SIZE(struct ocs_table, 32);

// A range of executable memory.
struct ocs_mapping {
  __u64 start;
  __u64 end;
  __u64 origin;  // The table's address 0 is at this address.
  __u32 table;
  __u32 status;  // It is OCS_WALKING if there is a table, and otherwise says why not.
};
OCS_ASSERT_SIZE(struct ocs_mapping, 32);

// The code of one process.
struct ocs_space {
  __u64 as_of;     // Mappings made after this time may be missing.
  __u32 serial;    // It tags the walker's cache, so it is never 0 and never reused.
  __u32 mappings;  // This is the pool index of `count` mappings, sorted by address.
  __u32 count;
  __u32 ignored;   // It is set for a process that runs no OCaml, when only OCaml is wanted.
  __u64 gc_phase;  // Unless this is 0, each sample reads the collector's phase from there.
};
OCS_ASSERT_SIZE(struct ocs_space, 32);
