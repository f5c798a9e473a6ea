#include <alloca.h>
#include <signal.h>
#include <time.h>

#include <caml/callback.h>
#include <caml/mlvalues.h>

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define FRAME __attribute__((noipa))

FRAME unsigned long spin(unsigned long x, int rounds) {
  for (int i = 0; i < rounds; i++) x = x * 1103515245 + 12345;
  return x;
}

FRAME value huge_frame(value f) {
  char buffer[1 << 20];
  KEEP(buffer);
  return caml_callback(f, Val_long(100000)) + 2;
}

FRAME value alloca_frame(value f, long size) {
  _Alignas(64) char aligned[64];
  char* block = alloca(size);
  KEEP(aligned);
  KEEP(block);
  return huge_frame(f) + 2;
}

value stub_odd_frames(value f) { return alloca_frame(f, 70000) + 2; }

FRAME void on_own_stack(int number) { KEEP(spin(number, 100000)); }

value stub_signal_self(value unit) {
  static char stack[1 << 16];
  const stack_t alternate = {.ss_sp = stack, .ss_size = sizeof stack};
  const struct sigaction action = {.sa_handler = on_own_stack, .sa_flags = SA_ONSTACK};
  stack_t previous;
  sigaltstack(&alternate, &previous);
  sigaction(SIGUSR2, &action, NULL);
  raise(SIGUSR2);
  sigaltstack(&previous, NULL);
  return unit;
}

value stub_read_clock(value unit) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  KEEP(&now);
  return unit;
}

value stub_many(value a, value b, value c, value d, value e, value f, value g, value h) {
  return (value)spin(a + b + c + d + e + f + g + h, 20) | 1;
}
