// The OCaml 5 runtime structures that are read from a running program. Offsets are in words.
#pragma once

enum {
  // The offsets of `current_stack` and `c_stack` in Caml_state. In OCaml 5.0 both are one lower.
  OCS_STATE_CURRENT_STACK = 5,
  OCS_STATE_C_STACK = 8,
  // Offsets in the `struct stack_info` at the low end of a fiber.
  OCS_FIBER_SP = 0,
  OCS_FIBER_HANDLER = 2,
  // The layout of the `struct stack_handler` at the high end of a fiber.
  OCS_HANDLER_PARENT = 3,
  OCS_HANDLER_WORDS = 4,
  // Offsets in `struct caml__roots_block`, in which C code registers local roots with the GC.
  OCS_ROOTS_TABLE_COUNT = 1,
  OCS_ROOTS_ITEM_COUNT = 2,
  OCS_ROOTS_FIRST_TABLE = 3,
  OCS_CONTINUATION_TAG = 245,
  // The runtime's thread-local variables are within this many words of the thread pointer.
  OCS_THREAD_LOCAL_WORDS = 32,
};
