// The unwind tables and mappings that userspace writes and the stack walker reads. All live in the
// pool, an array of 32-bit words, and are addressed by word index. The pool is made of segments,
// each a BPF map that exists only while it is used.
#pragma once

#include "bpf/arch/arch.h"

enum {
  OCS_SEGMENT_WORDS = 1 << 20,
  OCS_MAX_SEGMENTS = 80,
  OCS_POOL_WORDS = OCS_MAX_SEGMENTS * OCS_SEGMENT_WORDS,
  // Every struct in the pool fills one aligned line of 8 words, and so never spans two segments.
  OCS_LINE_WORDS = 8,
  OCS_INDEX_SLOT_BITS = 8,
  OCS_INDEX_SLOT_BYTES = 1 << OCS_INDEX_SLOT_BITS,
  OCS_MAPPING_BITS = 12,
  OCS_MAX_MAPPINGS = 1 << OCS_MAPPING_BITS,
};

// How a stack walk ended. Every status after OCS_COMPLETE marks the stack as incomplete.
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
  // OCS_RULE_OVERWRITTEN is for code that has overwritten its return address or is between stacks.
  OCS_RULE_OVERWRITTEN,
  OCS_RULE_ROOT,
  OCS_RULE_RETURN,
  // Like OCS_RULE_RETURN, in a function that realigns its stack: the offsets in `saved` count from
  // the frame pointer.
  OCS_RULE_REALIGNED,
  // Like OCS_RULE_RETURN, where the caller is a C function that called back into OCaml.
  OCS_RULE_CALLBACK,
  // After a clone system call: OCS_RULE_RETURN in the parent, and OCS_RULE_ROOT in the child.
  OCS_RULE_CLONE,
  // OCS_RULE_HANDLER is for a raise that has already cut the stack: the raising frame is gone, and
  // the "return address" is the start of the exception handler.
  OCS_RULE_HANDLER,
  OCS_RULE_SIGNAL,
};

// The functions that matter to Lwt's chains of promises, and to the turns of an event loop. Only
// the files of programs that have such a loop give any function a role.
enum ocs_function_role {
  OCS_NO_ROLE,
  // A callback runs the function that a bind or a catch was given, and then resolves a promise. Its
  // closure has both. In one that let%lwt made, another function precedes the program's own.
  OCS_LWT_CALLBACK,
  OCS_TRACED_LWT_CALLBACK,
  OCS_INLINED_LWT_CALLBACK,  // flambda has inlined the program's function into the callback.
  // A forwarder, such as a partial application, has the function that it calls last in its closure.
  OCS_FORWARDER,
  OCS_BLOCK_MOVER,  // While the collector moves blocks, a pointer may lead to half a copy.
  OCS_POLLER,       // A system call that polls from here is the event loop's own.
  OCS_RING_POLLER,  // A busy loop can also poll io_uring's ring from here, with no system call.
};

// No aligned stack slot has offset 1 or 3, so `ocs_rule.saved` uses them as markers.
enum { OCS_UNCHANGED = 1, OCS_CLOBBERED = 3 };

// An unwind rule: how to get from an instruction to its caller. The CFA (the caller's sp) is
//   base + offset,  [base + load_offset] + offset  or  [[base + load_offset]] + offset
// for 0, 1 or 2 loads.
struct ocs_rule {
  __s32 offset;
  __s32 load_offset;
  __s32 return_slot;  // `return_slot` and `saved` are offsets from the CFA.
  __s32 saved[OCS_TRACKED_REGISTERS];
  __u8 kind;
  __u8 base;
  __u8 loads;
  // `return_register` holds the return address, or is OCS_PC if the address is in `return_slot`.
  __u8 return_register;
  __u16 role;
  // While a callback of Lwt's runs the program's function, its closure is `closure_slot` bytes
  // below the CFA. The value is 0 anywhere else, and OCS_CLOBBERED if the slot is unknown.
  __u16 closure_slot;
};
OCS_ASSERT_SIZE(struct ocs_rule, 32);

// The header of one file's unwind table. `call_sites`, `rows` and `rules` are word offsets from it.
//
// `call_sites` maps the return addresses of OCaml's frame tables to frame sizes, and `rows` maps
// the start of each run of instructions to an index into `rules`. Each map starts with an index,
// with a slot for each OCS_INDEX_SLOT_BYTES of code and one more. A slot has the offset of its
// first entry. An entry is (value << OCS_INDEX_SLOT_BITS | low bits of the address). Entries are
// sorted by address, so nearby code has nearby entries, which keeps cache misses down.
struct ocs_table {
  __u32 call_sites;
  __u32 rows;
  __u32 rules;
  __u32 index_slots;
  __u32 padding[4];
};
OCS_ASSERT_SIZE(struct ocs_table, 32);

// An executable mapping of a process, with the pool index of its file's unwind table.
struct ocs_mapping {
  __u64 start;
  __u64 end;
  __u64 origin;  // `origin` is the runtime address of the unwind table's address 0.
  __u32 table;
  // `status` is OCS_WALKING if the mapping has an unwind table, and otherwise says why not.
  __u32 status;
};
OCS_ASSERT_SIZE(struct ocs_mapping, 32);

// The executable mappings of one process, as userspace publishes them to the stack walker.
struct ocs_space {
  __u64 as_of;  // Mappings made after time `as_of` may be missing.
  // `serial` tags the entries of the walker's cache, so it is never 0 and never reused.
  __u32 serial;
  __u32 mappings;  // `mappings` is the pool index of `count` mappings, sorted by address.
  __u32 count;
  // `ignored` is set for a process that runs no OCaml code, when only OCaml is to be sampled.
  __u16 ignored;
  __u16 poller;  // `poller` is the role of the event loop that the process has linked, or 0.
  // `gc_phase` is the address from which each CPU sample reads the GC's phase, or 0.
  __u64 gc_phase;
};
OCS_ASSERT_SIZE(struct ocs_space, 32);
