// Applies one unwind rule. Rules unwind the innermost frame, C code and the OCaml runtime's stack
// switches; other OCaml frames need only their size.
#pragma once

#include "bpf/abi/ocaml5.h"
#include "bpf/walker/state.h"

enum { OCS_CALLBACK_FRAME_WORDS = 40 };

#define OCS_ALL_KNOWN (~0U)

OCS_INLINE bool ocs_load_register(struct ocs_walker* w, __u64 number) {
  number &= OCS_GENERAL_REGISTERS - 1;
  w->word = w->registers.general[number];
  if (w->known >> number & 1) return true;
  w->status = OCS_CALLER_OVERWRITTEN;
  return false;
}

OCS_INLINE void ocs_leave_signal_frame(struct ocs_walker* w) {
  if (!ocs_read(w, &w->signal, sizeof w->signal,
                w->registers.general[OCS_SP] + OCS_SIGNAL_REGISTERS)) {
    w->status = OCS_UNREADABLE_STACK;
    return;
  }
  OCS_COPY_REGISTERS(&w->registers, &w->signal);
  w->known = OCS_ALL_KNOWN;
  w->interrupted = true;
}

// Whether `block` is a `caml__roots_block` whose only root is a continuation. If so, leaves the
// continuation's fiber in `w->word`.
OCS_VERIFIED_ONCE int ocs_load_rooted_fiber(struct ocs_walker* w, __u64 block) {
  if (!w || !ocs_load(w, block + 8ULL * OCS_ROOTS_TABLE_COUNT) || w->word != 1) return false;
  if (!ocs_load(w, block + 8ULL * OCS_ROOTS_ITEM_COUNT) || w->word != 1) return false;
  if (!ocs_load(w, block + 8ULL * OCS_ROOTS_FIRST_TABLE)) return false;
  if (w->word - w->callback_frame >= 8ULL * OCS_CALLBACK_FRAME_WORDS || !ocs_load(w, w->word))
    return false;
  __u64 header_and_field[2] = {0};
  if (!ocs_read(w, header_and_field, sizeof header_and_field, w->word - 8)) return false;
  w->word = header_and_field[1] - 1;
  return (header_and_field[0] & 0xff) == OCS_CONTINUATION_TAG && w->word != 0;
}

// Finds the parent of a fiber that is in a callback from C. So that no effect crosses C code,
// `caml_callback` unlinks the parent, and keeps it in a continuation that is its only local root.
OCS_VERIFIED_ONCE int ocs_load_hidden_parent(struct ocs_walker* w) {
  if (!w) return false;
  for (__u64 i = 0; i < OCS_CALLBACK_FRAME_WORDS && w->callback_frame != 0; i++) {
    if (ocs_load_rooted_fiber(w, w->callback_frame + 8 * i)) return true;
  }
  w->status = OCS_HIDDEN_PARENT;
  return false;
}

// Leaves the CFA minus the rule's `offset` in `w->word`.
OCS_INLINE bool ocs_load_frame_base(struct ocs_walker* w, const struct ocs_rule* rule) {
  if (!ocs_load_register(w, rule->base)) return false;
  if (rule->loads == 0) return true;
  if (!ocs_load(w, w->word + (__u64)rule->load_offset)) return false;
  if (rule->loads == 1) return true;
  // A rule has two loads only when it leads from a fiber to its parent.
  if (w->word == 0 && !ocs_load_hidden_parent(w)) return false;
  w->callback_frame = 0;
  return ocs_load(w, w->word);
}

OCS_INLINE void ocs_leave_frame(struct ocs_walker* w, const struct ocs_rule* rule) {
  if (!ocs_load_frame_base(w, rule)) return;
  const __u64 cfa = w->word + (__u64)rule->offset;
  const __u64 slots =
      rule->kind == OCS_RULE_REALIGNED ? w->registers.general[OCS_FRAME_POINTER] : cfa;
  if (rule->return_register == OCS_PC ? !ocs_load(w, cfa + (__u64)rule->return_slot)
                                      : !ocs_load_register(w, rule->return_register)) {
    return;
  }
  // A register may supply only one return address, or a walk could go on without reading the stack.
  if (rule->return_register != OCS_PC)
    w->known &= ~(1U << (rule->return_register & (OCS_GENERAL_REGISTERS - 1)));
  w->registers.pc = ocs_strip_signature(w->word, w->address_mask);
  w->registers.general[OCS_SP] = cfa;
  if (rule->loads == 2) w->outermost_fiber_sp = cfa;
  w->interrupted = rule->kind == OCS_RULE_HANDLER;
  if (w->interrupted) return;  // An exception handler starts with the registers as they are.
  if (rule->kind == OCS_RULE_CALLBACK) w->callback_frame = cfa;

  w->known &= 1U << OCS_SP | 1U << ocs_tracked_register(0) | 1U << ocs_tracked_register(1) |
              1U << ocs_tracked_register(2);
  for (int i = 0; i < OCS_TRACKED_REGISTERS; i++) {
    const enum ocs_register number = ocs_tracked_register(i);
    if (rule->saved[i] == OCS_CLOBBERED) {
      w->known &= ~(1U << number);
    } else if (rule->saved[i] != OCS_UNCHANGED) {
      if (!ocs_load(w, slots + (__u64)rule->saved[i])) return;
      w->registers.general[number] = w->word;
      w->known |= 1U << number;
    }
  }
}

OCS_INLINE void ocs_apply_rule(struct ocs_walker* w, const struct ocs_rule* rule) {
  if (rule->kind == OCS_RULE_NONE) {
    w->status = OCS_NO_RULE;
  } else if (rule->kind == OCS_RULE_OVERWRITTEN) {
    w->status = OCS_CALLER_OVERWRITTEN;
  } else if (rule->kind == OCS_RULE_ROOT ||
             (rule->kind == OCS_RULE_CLONE && w->registers.general[OCS_RESULT] == 0)) {
    w->status = OCS_COMPLETE;
  } else if (rule->kind == OCS_RULE_SIGNAL) {
    ocs_leave_signal_frame(w);
  } else {
    ocs_leave_frame(w, rule);
  }
}
