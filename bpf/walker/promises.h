// Walks from a running Lwt callback to the functions that await its promise. The promises are
// resolved or moved soon after a sample, so this cannot be left to userspace.
//
// A callback's closure has the promise that it will resolve. That promise's own callback has the
// next function and the next promise, and so on. Lwt's versions order a closure's fields
// differently, so each field is recognised by its shape. bpf/abi/lwt.h has the layouts.
#pragma once

#include "bpf/abi/lwt.h"
#include "bpf/walker/lookup.h"

enum {
  // A loop through Lwt.catch lengthens its chain for ever. An awaiter takes about two links.
  OCS_MAX_CHAIN_LINKS = 2048,
  OCS_MAX_FORWARDERS = 8,
  OCS_CLOSURE_TAG = 247,
  OCS_INFIX_TAG = 249,
  OCS_NO_BLOCK = -1,
};

OCS_INLINE bool ocs_is_in_chain(const struct ocs_walker* w) {
  return w->chain.state > OCS_CHAIN_DONE;
}

OCS_INLINE int ocs_end_chain(struct ocs_walker* w) {
  ocs_emit(w, ocs_token(OCS_TAG_LABEL, OCS_AWAITED_BY));
  w->chain.state = OCS_CHAIN_DONE;
  return 0;
}

OCS_VERIFIED_ONCE int ocs_cut_chain(struct ocs_walker* w, __u64 reason) {
  if (!w) return 0;
  ocs_emit(w, ocs_token(OCS_TAG_LABEL, reason));
  return ocs_end_chain(w);
}

OCS_INLINE __u64 ocs_block_size(const struct ocs_walker* w) { return w->chain.block[0] >> 10; }
OCS_INLINE __u64 ocs_field(const struct ocs_walker* w, int index) {
  return w->chain.block[1 + index];
}

// Reads a block into `chain.block`, and returns its tag or OCS_NO_BLOCK.
OCS_VERIFIED_ONCE int ocs_load_block(struct ocs_walker* w, __u64 value) {
  if (!w || value % 8 != 0 || value < OCS_PAGE_SIZE) return OCS_NO_BLOCK;
  const __u64 offset = (value - 8) & (OCS_HEAP_LINE_BYTES - 8);
  const __u64 start = value - 8 - offset;
  struct ocs_heap_line* line = &w->chain.lines[start / OCS_HEAP_LINE_BYTES % OCS_HEAP_LINES];
  if (line->address != start && !ocs_read(w, line->words, sizeof line->words, start))
    return OCS_NO_BLOCK;
  line->address = start;
  __builtin_memcpy(w->chain.block, __builtin_assume_aligned((const __u8*)line + 8 + offset, 8),
                   sizeof w->chain.block);
  // A block that the collector has forwarded has the header 0.
  if (w->chain.block[0] == 0) return OCS_NO_BLOCK;
  const __u64 most = sizeof w->chain.block;
  const int tag = (int)(w->chain.block[0] & 0xff);
  // The size in an infix header is an offset. Its function has up to three words.
  __u64 needed = tag == OCS_INFIX_TAG ? 32 : 8 + 8 * ocs_block_size(w);
  if (needed > most) needed = most;
  OCS_OPAQUE(needed);
  if (offset + needed <= OCS_HEAP_LINE_BYTES) return tag;
  return needed <= most && ocs_read(w, w->chain.block, (__u32)needed, value - 8) ? tag
                                                                                 : OCS_NO_BLOCK;
}

// Like ocs_load_block, for a block that must have one field.
OCS_INLINE int ocs_load_cell(struct ocs_walker* w, __u64 value) {
  const int tag = ocs_load_block(w, value);
  return ocs_block_size(w) == 1 ? tag : OCS_NO_BLOCK;
}

// Notes a captured value if it is a function or a pending promise. Returns whether it was readable.
OCS_VERIFIED_ONCE int ocs_scan_captured(struct ocs_walker* w, __u64 value) {
  if (!w || value % 2 == 1) return true;
  struct ocs_chain* chain = &w->chain;
  int tag = ocs_load_block(w, value);
  if (tag == OCS_CLOSURE_TAG || tag == OCS_INFIX_TAG) {
    if (chain->functions == 0) chain->first_functions[0] = value;
    if (chain->functions++ <= 1) chain->first_functions[1] = value;
    chain->last_function = value;
  } else if (tag == 0 && ocs_block_size(w) == 1 && ocs_field(w, 0) % 2 == 0) {
    const __u64 state = ocs_field(w, 0);
    tag = ocs_load_block(w, state);
    if ((tag == OCS_LWT_PENDING || tag == OCS_LWT_PROXY) && ocs_block_size(w) == 1) {
      chain->promises++;
      chain->promise_state = state;
    }
  }
  return tag != OCS_NO_BLOCK;
}

// Finds the functions and promises that the closure in `chain.block` has captured, from field
// `first` on. Returns whether all were readable.
OCS_VERIFIED_ONCE int ocs_scan_closure(struct ocs_walker* w, __u64 first) {
  if (!w || ocs_block_size(w) > OCS_BLOCK_FIELDS) return false;
  const __u64 size = ocs_block_size(w);
  __builtin_memcpy(w->chain.captured, &w->chain.block[1], sizeof w->chain.captured);
  w->chain.promises = w->chain.functions = 0;
  for (__u64 i = 2; i < OCS_BLOCK_FIELDS && i < size; i++) {
    if (!ocs_scan_captured(w, ocs_select_less(i, first, 1, w->chain.captured[i]))) return false;
  }
  return true;
}

// Whether the closure in `chain.block` takes one argument. Any other has a stub in field 0, and its
// code in field 2. Field 1 is the arity before OCaml 4.12, and has it in its top byte from then on.
OCS_INLINE bool ocs_is_unary(const struct ocs_walker* w) {
  return ocs_field(w, 1) >> 56 == 1 || ocs_field(w, 1) == 3;
}

// Sets `chain.value` to the code of the function `chain.last_function`. Returns 1 if that only
// forwards to a new `last_function`, 0 if it does not, and -1 if it is unreadable.
OCS_VERIFIED_ONCE int ocs_load_code(struct ocs_walker* w) {
  if (!w) return -1;
  const int tag = ocs_load_block(w, w->chain.last_function);
  const bool is_unary = ocs_is_unary(w);
  w->chain.value = is_unary ? ocs_field(w, 0) : ocs_field(w, 2);
  const int role = tag == OCS_NO_BLOCK ? -1 : ocs_find_role(w, w->chain.value);
  if (role != OCS_FORWARDER) return role < 0 ? -1 : 0;
  return ocs_scan_closure(w, is_unary ? 2 : 3) ? w->chain.functions != 0 : -1;
}

// Goes on with the next untried callback of the current promise, or ends the chain if there is
// none.
OCS_INLINE int ocs_try_next_callback(struct ocs_walker* w) {
  if (w->chain.untried_count == 0) return ocs_end_chain(w);
  __u64 top = --w->chain.untried_count;
  OCS_OPAQUE(top);
  w->chain.value = w->chain.untried[top % OCS_MAX_UNTRIED_LISTS];
  return 0;
}

// Emits the function that a callback will run, and moves on to the promise that it will resolve.
OCS_VERIFIED_ONCE int ocs_enter_callback(struct ocs_walker* w, __u64 closure) {
  if (!w) return 0;
  struct ocs_chain* chain = &w->chain;
  const bool is_running = chain->state == OCS_AT_RUNNING_CALLBACK;
  const int role =
      ocs_load_block(w, closure) == OCS_CLOSURE_TAG ? ocs_find_role(w, ocs_field(w, 0)) : -1;
  chain->value = ocs_field(w, 0);
  const bool is_callback = role >= OCS_LWT_CALLBACK && role <= OCS_INLINED_LWT_CALLBACK;
  // An inlined function may have captured promises of its own, and then any could be the next.
  if (role < 0 || (is_callback && (!ocs_scan_closure(w, 2) || chain->promises > 1)))
    return ocs_cut_chain(w, OCS_CHAIN_UNREADABLE);
  if (!is_callback || chain->promises == 0)
    return is_running ? ocs_cut_chain(w, OCS_CHAIN_UNREADABLE) : ocs_try_next_callback(w);

  const __u64 next = chain->promise_state;
  int forwards = !is_running && role != OCS_INLINED_LWT_CALLBACK && chain->functions != 0;
  chain->last_function =
      role == OCS_TRACED_LWT_CALLBACK ? chain->first_functions[1] : chain->first_functions[0];
  OCS_UNROLLED
  for (int i = 0; i < OCS_MAX_FORWARDERS; i++) {
    if (forwards != 1) break;
    forwards = ocs_load_code(w);
  }
  if (forwards != 0) return ocs_cut_chain(w, OCS_CHAIN_UNREADABLE);
  if (!is_running) ocs_emit(w, ocs_token(OCS_TAG_AWAITER, chain->value + 1));
  chain->value = next;
  chain->state = OCS_AT_PROMISE_STATE;
  return 0;
}

// Moves from a promise's state to its list of callbacks, or to the state of the promise that it is
// a proxy for. Returns whether the blocks had those shapes.
OCS_INLINE bool ocs_leave_promise_state(struct ocs_walker* w) {
  const int state = ocs_load_cell(w, w->chain.value);
  if ((state != OCS_LWT_PENDING && state != OCS_LWT_PROXY) ||
      ocs_load_block(w, ocs_field(w, 0)) != 0)
    return false;
  w->chain.value = ocs_field(w, 0);
  if (state == OCS_LWT_PROXY) return ocs_block_size(w) == 1;
  w->chain.state = OCS_AT_CALLBACK_LIST;
  w->chain.untried_count = 0;
  return ocs_block_size(w) == OCS_LWT_WAITERS_SIZE;
}

// Reads one node of a promise's callbacks. Of several, the chain takes the first that has a
// promise.
OCS_VERIFIED_ONCE int ocs_read_callback_list(struct ocs_walker* w) {
  if (!w) return 0;
  struct ocs_chain* chain = &w->chain;
  if (chain->value % 2 == 1) return ocs_try_next_callback(w);
  const int tag = ocs_load_block(w, chain->value);
  if (tag == OCS_LWT_CONCATENATION && ocs_block_size(w) == 2) {
    __u64 top = chain->untried_count++;
    OCS_OPAQUE(top);
    if (top >= OCS_MAX_UNTRIED_LISTS) return ocs_cut_chain(w, OCS_CHAIN_TOO_LONG);
    chain->untried[top] = ocs_field(w, 1);
    chain->value = ocs_field(w, 0);
    return 0;
  }
  if (tag == OCS_LWT_CALLBACK_NODE) return ocs_enter_callback(w, ocs_field(w, 0));
  if (tag == OCS_LWT_REMOVABLE_NODE && ocs_load_cell(w, ocs_field(w, 0)) == 0) {
    if (ocs_field(w, 0) % 2 == 1) return ocs_try_next_callback(w);
    if (ocs_load_cell(w, ocs_field(w, 0)) == 0 &&
        ocs_load_block(w, ocs_field(w, 0)) == OCS_CLOSURE_TAG && ocs_scan_closure(w, 2) &&
        chain->functions != 0)
      return ocs_enter_callback(w, chain->last_function);
  }
  return ocs_cut_chain(w, OCS_CHAIN_UNREADABLE);
}

// Follows one link of the chain, and emits at most one awaiter, or the chain's labels.
OCS_INLINE void ocs_follow_chain(struct ocs_walker* w) {
  if (++w->chain.links > OCS_MAX_CHAIN_LINKS) {
    ocs_cut_chain(w, OCS_CHAIN_TOO_LONG);
  } else if (w->chain.state == OCS_AT_RUNNING_CALLBACK) {
    ocs_enter_callback(w, w->chain.value);
  } else if (w->chain.state == OCS_AT_CALLBACK_LIST) {
    ocs_read_callback_list(w);
  } else if (!ocs_leave_promise_state(w)) {
    ocs_cut_chain(w, OCS_CHAIN_UNREADABLE);
  }
}

// Starts the chain at the innermost callback that is running the program's function. The callbacks
// further out belong to whatever has resolved the promise that this one waited for.
OCS_VERIFIED_ONCE int ocs_meet_role(struct ocs_walker* w, __u64 role, __u64 cfa,
                                    __u64 closure_slot) {
  if (!w || w->chain.state >= OCS_CHAIN_DONE) return 0;
  if (role == OCS_BLOCK_MOVER) w->chain.state = OCS_BLOCKS_MOVING;
  if (closure_slot == 0) return 0;
  if (w->chain.state == OCS_BLOCKS_MOVING) return ocs_cut_chain(w, OCS_CHAIN_MOVING);
  if (closure_slot == OCS_CLOBBERED || !ocs_load(w, cfa - closure_slot))
    return ocs_cut_chain(w, OCS_CHAIN_UNREADABLE);
  OCS_UNROLLED
  for (int i = 0; i < OCS_HEAP_LINES; i++) w->chain.lines[i].address = 0;
  w->chain.value = w->word;
  w->chain.state = OCS_AT_RUNNING_CALLBACK;
  return 0;
}
