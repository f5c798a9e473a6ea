// Walks recursive stacks quickly. Inside a known cycle of return addresses, a frame needs one
// compare, and no table look-up or output. Every return address is still read.
#pragma once

#include "bpf/walker/state.h"

enum {
  // The gap, in frames, between searches for a cycle of return addresses. Each search doubles it,
  // so that searching costs little in a stack with no recursion.
  OCS_MIN_SEARCH_GAP = 32,
  OCS_MAX_SEARCH_GAP = 2048,
  OCS_SEARCH_CONTEXT = 13,
};

OCS_INLINE bool ocs_is_sized_frame(__u64 token) {
  return ocs_token_tag(token) != 0 && ocs_token_tag(token) % 2 == 0;
}

// Whether the frames emitted before index `earlier` equal those before `end`, which suggests a
// recursion. A wrong guess only costs time.
OCS_VERIFIED_ONCE int ocs_same_context(struct ocs_walker* w, __u64 earlier, __u64 end) {
  if (!w) return false;
  __u64 difference = 0;
  for (__u64 back = 1; back <= OCS_SEARCH_CONTEXT; back++) {
    difference |= *ocs_token_at(w, earlier - back) ^ *ocs_token_at(w, end - back);
  }
  return difference == 0;
}

OCS_VERIFIED_ONCE int ocs_begin_cycle(struct ocs_walker* w, __u64 period) {
  if (!w || period > OCS_MAX_PERIOD) return 0;
  w->cycle.period = (__u32)period;
  w->cycle.phase = 0;
  w->cycle.count = 0;
  struct ocs_cycle_frame* frames = w->cycle.frames;
  for (__u64 i = 0; i < OCS_MAX_PERIOD && i < w->cycle.period; i++) {
    const __u64 token = *ocs_token_at(w, w->sample.header.size - period + i);
    frames[i].pc = ocs_token_address(token);
    frames[i].size = ocs_token_tag(token);
  }
  for (__u64 i = 0; i < OCS_CYCLE_ROUND; i++) frames[period + i] = frames[i];
  return 0;
}

OCS_VERIFIED_ONCE int ocs_search_cycle(struct ocs_walker* w) {
  if (!w) return 0;
  w->cycle.search_depth = w->depth + w->cycle.search_gap;
  if (w->cycle.search_gap < OCS_MAX_SEARCH_GAP) w->cycle.search_gap *= 2;
  const __u64 end = w->sample.header.size;
  for (__u32 period = 1; period <= OCS_MAX_PERIOD && period + OCS_SEARCH_CONTEXT <= end; period++) {
    const __u64 token = *ocs_token_at(w, end - period);
    if (!ocs_is_sized_frame(token)) break;
    const __u64 difference = (ocs_token_address(token) ^ w->registers.pc) |
                             (*ocs_token_at(w, end - period - 1) ^ *ocs_token_at(w, end - 1)) |
                             (*ocs_token_at(w, end - period - 2) ^ *ocs_token_at(w, end - 2));
    if (difference == 0 && ocs_same_context(w, end - period, end)) {
      return ocs_begin_cycle(w, period);
    }
  }
  return 0;
}

OCS_INLINE void ocs_end_cycle(struct ocs_walker* w) {
  if (w->cycle.count > 0) ocs_emit(w, ocs_repeat_token(w->cycle.period, w->cycle.count));
  if (w->cycle.count >= OCS_MIN_SEARCH_GAP) w->cycle.search_gap = OCS_MIN_SEARCH_GAP;
  w->cycle.search_depth = w->depth + w->cycle.search_gap;
  w->cycle.period = 0;
}

// Returns how many more frames repeat the current cycle of return addresses. Matching stops after a
// frame that leaves the copied stack page.
OCS_INLINE __u32 ocs_match_cycle(struct ocs_walker* w, __u64* bytes) {
  const struct ocs_cycle_frame* expected = &w->cycle.frames[w->cycle.phase % OCS_MAX_PERIOD];
  const __u64 start = (w->registers.general[OCS_SP] - 8) % OCS_PAGE_SIZE;
  __u64 slot = start;  // `pc` was read from the stack slot at this offset in the page.
  __u64 pc = w->registers.pc;
  __u32 frames = 0;
  OCS_UNROLLED
  for (int i = 0; i < OCS_CYCLE_ROUND; i++) {
    if (expected[i].pc != pc) break;
    frames++;
    slot += expected[i].size;
    if (slot > OCS_PAGE_SIZE - 8) break;
    pc = *(const __u64*)((const __u8*)w->page + slot);
  }
  *bytes = slot - start;
  return frames;
}

OCS_VERIFIED_ONCE int ocs_advance_cycle(struct ocs_walker* w, __u32 frames, __u64 bytes) {
  if (!w) return 0;
  w->cycle.phase = (w->cycle.phase + frames) % w->cycle.period;
  w->cycle.count += frames;
  w->depth += frames;
  w->registers.general[OCS_SP] += bytes;
  if (ocs_load(w, w->registers.general[OCS_SP] - 8)) w->registers.pc = w->word;
  if (w->cycle.frames[w->cycle.phase % OCS_MAX_PERIOD].pc != w->registers.pc) ocs_end_cycle(w);
  return 0;
}

OCS_VERIFIED_ONCE int ocs_follow_cycle(struct ocs_walker* w) {
  if (!w) return 0;
  __u64 bytes = 0;
  const __u32 frames = ocs_match_cycle(w, &bytes);
  return ocs_advance_cycle(w, frames, bytes);
}
