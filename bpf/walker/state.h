// The state of a walk, and its view of memory.
//
// The walker is compiled twice: for BPF by programs/sampler.bpf.c, and for the host by
// host_walker.cpp. Each defines the two functions declared here. All state is in this struct, in a
// map value, because Linux 6.1 verifies a loop's callback only once and would take any loop state
// on the BPF stack for a constant.
#pragma once

#include "bpf/abi/records.h"

enum {
  OCS_CACHE_BITS = 11,
  OCS_CACHE_ENTRIES = 1 << OCS_CACHE_BITS,
  // This bit marks a step that is the pool index of a rule. Any other step is an OCaml frame's
  // size.
  OCS_STEP_RULE = 1 << 30,
  OCS_MAX_PERIOD = 128,
  OCS_CYCLE_ROUND = 64,
};

// What the tables say about a return address. A hit saves about five cache misses.
struct ocs_cached_step {
  __u64 pc;
  __u32 serial;
  __u32 step;
};

struct ocs_cycle_frame {
  __u64 pc;
  __u64 size;
};

// A run of frames that repeats the last `period` tokens.
struct ocs_cycle {
  __u32 period;  // It is 0 outside a cycle.
  __u32 phase;
  __u32 count;
  __u32 search_depth;  // The next search for a cycle is at this depth.
  __u32 search_gap;
  // This holds one period and then a round more, so that a round never wraps around.
  struct ocs_cycle_frame frames[OCS_MAX_PERIOD + OCS_CYCLE_ROUND];
};

struct ocs_walker {
  // These three describe the frame that is emitted next.
  struct ocs_registers registers;
  __u32 known;        // It has a bit for each general register that is valid in that frame.
  __u32 interrupted;  // Its pc is the next instruction to run, not a return address.
  __u32 status;
  __u32 depth;
  // This is the frame of the last C function that called back into this fiber.
  __u64 callback_frame;
  __u64 word;  // ocs_load leaves its result here.
  // These count the steps that did not move up the stack, and remember where one of them led.
  __u64 descents;
  __u64 descent_pc;
  __u64 descent_sp;
  __u64 address_mask;  // It has the bits that a user address can have.
  struct ocs_signal_context signal;
  struct ocs_space space;
  struct ocs_mapping mapping;  // The last look-up found this one.
  struct ocs_cycle cycle;

  // A helper call costs as much as a dozen frames, so the stack is copied a page at a time. `page`
  // holds the addresses from `window` to the end of their page, each at its offset in that page.
  __u64 window;
  __u64 window_size;
  __u64 bytes_copied;
  __u64 page[OCS_PAGE_SIZE / 8];

  struct ocs_sample sample;
  struct ocs_cached_step cache[OCS_CACHE_ENTRIES];
};

// Reads the profiled program's memory, and says whether it could.
OCS_INLINE bool ocs_read(struct ocs_walker* w, void* to, __u32 size, __u64 address);
// Returns the start of the pool's line that has the word at `index`, or null.
OCS_INLINE const __u32* ocs_find_line(struct ocs_walker* w, __u64 index);

// A new segment reaches the kernel a moment after its tables are published. A walk that needs it
// before then is left to userspace.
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
  // The copy starts a little early, to include the saved registers under a return address.
  const __u64 start = address & ~255ULL;
  const __u32 offset = start & (OCS_PAGE_SIZE - 256);
  __u64 size = OCS_PAGE_SIZE - offset;
  OCS_OPAQUE(size);
  w->window_size = 0;
  // The verifier adds the largest offset to the largest size: `sample` and `cache` are that slack.
  if (size > OCS_PAGE_SIZE || !ocs_read(w, (__u8*)w->page + offset, (__u32)size, start))
    return false;
  w->window = start;
  w->window_size = size;
  w->bytes_copied += size;
  return true;
}

// Loads w->word, or ends the walk.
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
  // Return addresses are a call apart or more, so their low bits spread well as they are.
  return &w->cache[pc / OCS_INSTRUCTION_ALIGNMENT & (OCS_CACHE_ENTRIES - 1)];
}
