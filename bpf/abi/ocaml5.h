// The OCaml 5 runtime structures that are read from a running program. Offsets are in words.
#pragma once

enum {
  // These are fields of Caml_state. In 5.0 both are one word lower.
  OCS_STATE_CURRENT_STACK = 5,
  OCS_STATE_C_STACK = 8,
  // A struct stack_info is at the low end of a fiber.
  OCS_FIBER_SP = 0,
  OCS_FIBER_HANDLER = 2,
  // A struct stack_handler is at its high end.
  OCS_HANDLER_PARENT = 3,
  OCS_HANDLER_WORDS = 4,
  // C code registers its local variables with the collector in a struct caml__roots_block.
  OCS_ROOTS_TABLE_COUNT = 1,
  OCS_ROOTS_ITEM_COUNT = 2,
  OCS_ROOTS_FIRST_TABLE = 3,
  // A struct caml_heap_state has the domain that owns it here, then its words in pools, and five
  // further on those in large blocks.
  OCS_HEAP_OWNER = 131,
  OCS_CONTINUATION_TAG = 245,
};
