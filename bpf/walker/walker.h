// The stack walk. The caller runs `ocs_walk_begin`, then `ocs_walk_round` until the status changes,
// and drains the sample's tokens whenever `ocs_chunk_is_full`.
#pragma once

#include "bpf/walker/cycles.h"
#include "bpf/walker/lookup.h"
#include "bpf/walker/promises.h"
#include "bpf/walker/rules.h"

enum { OCS_ROUND_FRAMES = 32 };

// Detects a walk that loops. A switch to another stack may lower the stack pointer, and every loop
// has a step that does not raise it. Brent's method compares each such step with the last of the
// 1st, 2nd, 4th... of them.
OCS_INLINE void ocs_check_progress(struct ocs_walker* w, __u64 previous_sp) {
  const __u64 sp = w->registers.general[OCS_SP];
  if (sp > previous_sp || w->status != OCS_WALKING) return;
  if (w->descents != 0 && sp == w->descent_sp && w->registers.pc == w->descent_pc)
    w->status = OCS_STACK_LOOP;
  w->descents++;
  if ((w->descents & (w->descents - 1)) != 0) return;
  w->descent_pc = w->registers.pc;
  w->descent_sp = sp;
}

// Unwinds one frame of any kind.
OCS_VERIFIED_ONCE int ocs_step(struct ocs_walker* w) {
  if (!w) return 0;
  const __u64 pc = w->registers.pc;
  const bool before_pc = !w->interrupted || (w->depth == 0 && w->registers.in_system_call);
  const __u64 address = before_pc ? pc - 1 : pc;

  struct ocs_cached_step* cached = ocs_cache_slot(w, pc);
  __u32 step = cached->step;
  if (w->interrupted || cached->pc != pc || cached->serial != w->space.serial) {
    step = ocs_find_step(w, address, w->interrupted);
    if (step == 0) {
      if (w->status != OCS_UNKNOWN_CODE) ocs_emit(w, address + 1);
      return 0;
    }
    if (!w->interrupted) {
      cached->pc = pc;
      cached->serial = w->space.serial;
      cached->step = step;
    }
  }

  w->depth++;
  if (step & OCS_STEP_RULE) {
    const struct ocs_rule* rule = (const struct ocs_rule*)ocs_pool_line(w, step - OCS_STEP_RULE);
    if (!rule) return 0;
    if (rule->kind != OCS_RULE_HANDLER) ocs_emit(w, address + 1);
    const __u64 sp = w->registers.general[OCS_SP];
    if (rule->role != OCS_NO_ROLE)
      ocs_meet_role(w, rule->role, sp + (__u64)rule->offset, rule->closure_slot);
    ocs_apply_rule(w, rule);
    ocs_check_progress(w, sp);
  } else {
    ocs_emit(w, ocs_token(step, pc));
    w->known = 1U << OCS_SP;  // OCaml code preserves no register.
    w->registers.general[OCS_SP] += step;
    if (ocs_load(w, w->registers.general[OCS_SP] - 8)) w->registers.pc = w->word;
  }
  return 0;
}

// The fast path: unwinds up to OCS_ROUND_FRAMES OCaml frames whose sizes are cached, and returns
// how many.
OCS_VERIFIED_ONCE int ocs_step_cached(struct ocs_walker* w) {
  if (!w) return 0;
  const __u32 serial = w->space.serial;
  const __u64 first = w->sample.header.size;
  __u64 pc = w->registers.pc;
  __u64 slot = w->registers.general[OCS_SP] - 8;  // `pc` was read from the stack address `slot`.
  __u32 frames = 0;
  for (; frames < OCS_ROUND_FRAMES; frames++) {
    const struct ocs_cached_step* cached = ocs_cache_slot(w, pc);
    const __u64 size = cached->step;
    // If the cache has a rule and not a frame size, OCS_STEP_RULE puts `slot + size` far outside
    // the copied page, which ends the loop too.
    if (cached->pc != pc || cached->serial != serial || !ocs_in_window(w, slot + size)) break;
    *ocs_token_at(w, first + frames) = ocs_token(size, pc);
    slot += size;
    pc = ocs_window_word(w, slot);
  }
  if (frames == 0) return 0;
  w->sample.header.size = (__u16)(first + frames);
  w->depth += frames;
  w->known = 1U << OCS_SP;
  w->registers.pc = pc;
  w->registers.general[OCS_SP] = slot + 8;
  return (int)frames;
}

// Starts a stack walk. The caller must have set `registers`, `space` and `address_mask`.
OCS_INLINE void ocs_walk_begin(struct ocs_walker* w) {
  w->known = OCS_ALL_KNOWN;
  w->interrupted = true;
  w->status = OCS_WALKING;
  w->depth = 0;
  w->callback_frame = 0;
  w->outermost_fiber_sp = 0;
  w->descents = 0;
  w->mapping.start = w->mapping.end = 0;
  w->chain.state = OCS_NO_CALLBACK_YET;
  w->chain.links = 0;
  w->cycle.period = 0;
  w->cycle.search_gap = OCS_MIN_SEARCH_GAP;
  w->cycle.search_depth = 2 * OCS_MIN_SEARCH_GAP;
  w->window_size = 0;
  w->bytes_copied = 0;
}

OCS_INLINE void ocs_walk_round(struct ocs_walker* w) {
  if (w->cycle.period != 0) {
    ocs_follow_cycle(w);
  } else if (ocs_is_in_chain(w)) {
    ocs_follow_chain(w);
  } else {
    if (w->interrupted || ocs_step_cached(w) < OCS_ROUND_FRAMES) ocs_step(w);
    // Following a recursion needs the slot of the current return address to be in the copied page.
    if (w->depth >= w->cycle.search_depth && w->status == OCS_WALKING && !w->interrupted &&
        ocs_in_window(w, w->registers.general[OCS_SP] - 8)) {
      ocs_search_cycle(w);
    }
  }
  if (w->depth >= OCS_MAX_DEPTH && w->status == OCS_WALKING) w->status = OCS_TOO_DEEP;
  if (w->status != OCS_WALKING && w->cycle.period != 0) ocs_end_cycle(w);
}

// Whether the token buffer must be drained before the next `ocs_walk_round`, which can emit
// OCS_ROUND_FRAMES + 1 frames, and two tokens more for a recursion or the labels of a chain.
OCS_INLINE bool ocs_chunk_is_full(const struct ocs_walker* w) {
  return w->sample.header.size + OCS_ROUND_FRAMES + 3 > OCS_CHUNK_TOKENS && w->cycle.period == 0;
}
