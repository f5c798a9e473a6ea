// The state of a stack walk, and its access to memory.
//
// The walker is compiled twice: for BPF by programs/sampler.bpf.c, and for userspace by
// userspace_walker.cpp. Each defines `ocs_read` and `ocs_find_line`. All state is in `ocs_walker`,
// in a map value, because Linux 6.1 verifies a loop's callback only once and would take any loop
// state on the BPF stack for a constant.
#pragma once

#include "bpf/abi/records.h"

enum {
  OCS_CACHE_BITS = 11,
  OCS_CACHE_ENTRIES = 1 << OCS_CACHE_BITS,
  // A step says how to reach a frame's caller. With OCS_STEP_RULE set, it is the pool index of an
  // unwind rule, and otherwise an OCaml frame's size.
  OCS_STEP_RULE = 1 << 30,
  OCS_MAX_PERIOD = 128,
  OCS_CYCLE_ROUND = 64,
  OCS_MAX_UNTRIED_LISTS = 8,
  OCS_BLOCK_FIELDS = 16,
  OCS_HEAP_LINE_BYTES = 256,
  OCS_HEAP_LINES = 8,
};

// A cached look-up of a return address in the unwind tables. A hit saves about five cache misses.
struct ocs_cached_step {
  __u64 pc;
  __u32 serial;
  __u32 step;
};

struct ocs_cycle_frame {
  __u64 pc;
  __u64 size;
};

// A recursion in progress: a run of frames that repeats the last `period` frames emitted.
struct ocs_cycle {
  __u32 period;  // `period` is 0 while the walk is not in a recursion.
  __u32 phase;
  __u32 count;
  __u32 search_depth;  // The next search for a recursion happens at `search_depth`.
  __u32 search_gap;
  // `frames` holds one period and then OCS_CYCLE_ROUND frames more, so that the unrolled loop of
  // `ocs_match_cycle` never wraps around.
  struct ocs_cycle_frame frames[OCS_MAX_PERIOD + OCS_CYCLE_ROUND];
};

enum ocs_chain_state {
  OCS_NO_CALLBACK_YET,
  OCS_BLOCKS_MOVING,  // No callback has been met yet, but a function that moves blocks has.
  OCS_CHAIN_DONE,
  // In the remaining states the chain is being read, and `ocs_chain.value` is one of these.
  OCS_AT_RUNNING_CALLBACK,
  OCS_AT_PROMISE_STATE,
  OCS_AT_CALLBACK_LIST,
};

// A copy of an aligned piece of the heap. Blocks that were allocated together lie together, so one
// helper call serves several.
struct ocs_heap_line {
  __u64 address;
  __u64 words[OCS_HEAP_LINE_BYTES / 8];
};

// The state of a walk along Lwt's promises, from a running callback to those that await it.
struct ocs_chain {
  __u64 value;
  __u32 state;
  __u32 links;  // `links` counts the rounds of the walk, each of which reads a few blocks.
  // `untried` is a stack of the other callbacks of the current promise.
  __u64 untried_count;
  __u64 untried[OCS_MAX_UNTRIED_LISTS];
  // The copy of a block can run past the end of its line, so `lines` must not be the last member.
  struct ocs_heap_line lines[OCS_HEAP_LINES];
  __u64 captured[OCS_BLOCK_FIELDS];   // The fields of the closure that is being scanned.
  __u64 block[1 + OCS_BLOCK_FIELDS];  // The header and the first fields of the last block read.
  // `ocs_scan_closure` leaves what a closure has captured in the remaining members.
  __u32 promises;
  __u32 functions;
  __u64 promise_state;
  __u64 first_functions[2];
  __u64 last_function;
};

struct ocs_walker {
  // `registers`, `known` and `interrupted` describe the frame that is emitted next.
  struct ocs_registers registers;
  __u32 known;        // `known` has a bit for each general register whose value is valid.
  __u32 interrupted;  // If `interrupted`, pc is the next instruction, not a return address.
  __u32 status;
  __u32 depth;
  // `callback_frame` is the frame of the last C function that called back into the current fiber.
  __u64 callback_frame;
  __u64 outermost_fiber_sp;  // The sp of the last parent fiber that the walk has entered, or 0.
  __u64 word;                // `ocs_load` leaves its result in `word`.
  // To detect loops, `descents` counts the unwind steps that did not raise the stack pointer, and
  // `descent_pc` and `descent_sp` record where one of them led.
  __u64 descents;
  __u64 descent_pc;
  __u64 descent_sp;
  __u64 address_mask;  // `address_mask` has the bits that a user address can have.
  struct ocs_signal_context signal;
  struct ocs_space space;
  struct ocs_mapping mapping;  // `mapping` caches the result of the last search by address.
  struct ocs_cycle cycle;
  struct ocs_chain chain;

  // A BPF helper call costs as much as a dozen frames, so the stack is copied a page at a time.
  // `page` holds the bytes from address `window` to the end of its page, at their offsets in it.
  __u64 window;
  __u64 window_size;
  __u64 bytes_copied;
  __u64 page[OCS_PAGE_SIZE / 8];

  struct ocs_sample sample;
  struct ocs_cached_step cache[OCS_CACHE_ENTRIES];
};

// Reads the profiled program's memory, and returns whether it could.
OCS_INLINE bool ocs_read(struct ocs_walker* w, void* to, __u32 size, __u64 address);
// Returns the aligned group of OCS_LINE_WORDS words of the table pool that has `index`, or null.
OCS_INLINE const __u32* ocs_find_line(struct ocs_walker* w, __u64 index);

// A new segment of the table pool reaches the kernel a moment after its unwind tables are
// published. A walk that needs it sooner falls back to deferred unwinding.
OCS_INLINE const __u32* ocs_pool_line(struct ocs_walker* w, __u64 index) {
  const __u32* line = ocs_find_line(w, index);
  if (!line) w->status = OCS_TABLE_PENDING;
  return line;
}

OCS_INLINE bool ocs_in_window(const struct ocs_walker* w, __u64 address) {
  return address - w->window < w->window_size;
}

OCS_INLINE __u64 ocs_window_word(const struct ocs_walker* w, __u64 address) {
  return *(const __u64*)((const __u8*)w->page + (address & (OCS_PAGE_SIZE - 8)));
}

OCS_VERIFIED_ONCE int ocs_move_window(struct ocs_walker* w, __u64 address) {
  if (!w) return false;
  // The copy of the stack starts a little below `address`, to include the registers that are saved
  // under a return address.
  const __u64 start = address & ~255ULL;
  const __u32 offset = start & (OCS_PAGE_SIZE - 256);
  __u64 size = OCS_PAGE_SIZE - offset;
  OCS_OPAQUE(size);
  w->window_size = 0;
  // The verifier bounds this write by the largest offset plus the largest size, which overruns
  // `page`. The members `sample` and `cache` after it provide that slack.
  if (size > OCS_PAGE_SIZE || !ocs_read(w, (__u8*)w->page + offset, (__u32)size, start))
    return false;
  w->window = start;
  w->window_size = size;
  w->bytes_copied += size;
  return true;
}

// Loads the word at `address` of the profiled program into `w->word`, or ends the walk.
OCS_INLINE bool ocs_load(struct ocs_walker* w, __u64 address) {
  if (address % 8 != 0 || !(ocs_in_window(w, address) || ocs_move_window(w, address))) {
    w->status = OCS_UNREADABLE_STACK;
    return false;
  }
  w->word = ocs_window_word(w, address);
  return true;
}

OCS_INLINE __u64* ocs_token_at(struct ocs_walker* w, __u64 index) {
  OCS_OPAQUE(index);
  return &w->sample.tokens[index & (OCS_CHUNK_TOKENS - 1)];
}

OCS_INLINE void ocs_emit(struct ocs_walker* w, __u64 token) {
  *ocs_token_at(w, w->sample.header.size++) = token;
}

OCS_INLINE struct ocs_cached_step* ocs_cache_slot(struct ocs_walker* w, __u64 pc) {
  // Return addresses are at least a call apart, so their low bits index the cache without a hash.
  return &w->cache[pc / OCS_INSTRUCTION_ALIGNMENT & (OCS_CACHE_ENTRIES - 1)];
}
