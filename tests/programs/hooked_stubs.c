// The C side of hooked.ml.
#define CAML_INTERNALS
#include <caml/alloc.h>
#include <caml/memory.h>
#include <caml/roots.h>
#include <caml/version.h>
#include <stdlib.h>

enum { kStackWords = 1000 };

static value* stack_high;
static value* stack_pointer;

#if OCAML_VERSION_MAJOR >= 5
static scan_roots_hook previous_hook;

static void scan(scanning_action action, scanning_action_flags flags, void* data,
                 caml_domain_state* domain) {
  for (value* slot = stack_pointer; slot < stack_high; slot++) action(data, *slot, slot);
  if (previous_hook != NULL) previous_hook(action, flags, data, domain);
}
#else
static void (*previous_hook)(scanning_action);

static void scan(scanning_action action) {
  for (value* slot = stack_pointer; slot < stack_high; slot++) action(*slot, slot);
  if (previous_hook != NULL) previous_hook(action);
}
#endif

value vm_push(value pushed) {
  if (stack_high == NULL) {
    stack_pointer = stack_high = (value*)calloc(kStackWords, sizeof(value)) + kStackWords;
    previous_hook = caml_scan_roots_hook;
    caml_scan_roots_hook = scan;
  }
  *--stack_pointer = pushed;
  return Val_unit;
}

value vm_pop(value unit) {
  stack_pointer++;
  return unit;
}

value vm_closure(value environment) {
  CAMLparam1(environment);
  value closure = caml_alloc_small(3, Closure_tag);
  Field(closure, 0) = (value)((value*)calloc(64, sizeof(value)) + 8);
  Field(closure, 1) = Make_closinfo(0, 2);
  Field(closure, 2) = environment;
  CAMLreturn(closure);
}
