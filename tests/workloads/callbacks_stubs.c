#include <stdlib.h>

#include <caml/callback.h>
#include <caml/fail.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>

static value* comparator; /* points at a local root of stub_sort */

value stub_weigh(value key) {
  unsigned long x = Long_val(key);
  for (int i = 0; i < 50; i++) x = x * 1103515245 + 12345;
  return Val_long(x >> 2);
}

int stub_compare(const void* a, const void* b) {
  return Int_val(caml_callback2(*comparator, *(const value*)a, *(const value*)b));
}

/* Sorts a copy, because the callback may let the collector move the array. */
value stub_sort(value compare, value keys) {
  CAMLparam2(compare, keys);
  size_t n = Wosize_val(keys);
  value* copy = malloc(n * sizeof *copy);
  if (copy == NULL) caml_raise_out_of_memory();
  for (size_t i = 0; i < n; i++) copy[i] = Field(keys, i);
  comparator = &compare;
  qsort(copy, n, sizeof *copy, stub_compare);
  for (size_t i = 0; i < n; i++) Store_field(keys, i, copy[i]);
  free(copy);
  CAMLreturn(Val_unit);
}
