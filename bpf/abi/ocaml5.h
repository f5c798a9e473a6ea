// The OCaml 5 runtime structures that are read from a running program. Offsets are in words.
#pragma once

enum {
  // Caml_state. In 5.0 both fields sit one word lower.
  OCS_STATE_CURRENT_STACK = 5,
  OCS_STATE_C_STACK = 8,
  // struct stack_info, at the low end of a fiber.
  OCS_FIBER_SP = 0,
  OCS_FIBER_HANDLER = 2,
  // struct stack_handler, at its high end.
  OCS_HANDLER_PARENT = 3,
  OCS_HANDLER_WORDS = 4,
  // struct caml__roots_block, with which C code registers local variables with the collector.
  OCS_ROOTS_TABLE_COUNT = 1,
  OCS_ROOTS_ITEM_COUNT = 2,
  OCS_ROOTS_FIRST_TABLE = 3,
  OCS_CONTINUATION_TAG = 245,
};
