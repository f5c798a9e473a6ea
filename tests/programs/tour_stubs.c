#include <alloca.h>
#include <signal.h>

#include <caml/callback.h>
#include <caml/fail.h>
#include <caml/mlvalues.h>

value tour_call_back(value f, value x) { return caml_callback(f, x) + 2; }
value tour_call_back2(value f, value x) { return caml_callback2(f, x, x) + 2; }
value tour_call_back3(value f, value x) { return caml_callback3(f, x, x, x) + 2; }
value tour_swallow(value f) {
  return Val_bool(Is_exception_result(caml_callback_exn(f, Val_unit)));
}
value tour_fail(value unit) { caml_failwith("from C"); }
value tour_twice(value x) { return Val_long(2 * Long_val(x)); }

value tour_signal_self(value unit) {
  raise(SIGUSR1);
  return unit;
}

value tour_sum9(value a, value b, value c, value d, value e, value f, value g, value h, value i) {
  return (a + b + c + d + e + f + g + h + i) | 1;
}

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

__attribute__((noinline)) static value huge_frame(value f) {
  char buffer[100000];
  KEEP(buffer);
  return caml_callback(f, Val_long(-1)) + 2;
}

/* GCC reaches this frame's caller through a pointer that it saves in the frame. */
__attribute__((noinline)) static value realigned_frame(value f, long size) {
  _Alignas(64) char aligned[64];
  char* block = alloca(size);
  KEEP(aligned);
  KEEP(block);
  return huge_frame(f) + 2 * size;
}

value tour_odd_frames(value f, value size) {
  char* block = alloca(Long_val(size));
  KEEP(block);
  return realigned_frame(f, Long_val(size)) + 2;
}
