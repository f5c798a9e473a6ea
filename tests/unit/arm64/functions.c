/* Functions with many frame layouts, whose CFI the tests compare with the derived unwind rules. */

long opaque(void* pointer);

long leaf(long x) { return 3 * x + 1; }

long many_registers(long a, long b, long c, long d) {
  const long e = opaque(&a);
  const long f = opaque(&b);
  return a * opaque(0) + b * opaque(0) + c * e + d * f + opaque(0);
}

long early_exit(long* pointer) { return pointer == 0 ? 0 : opaque(pointer) + *pointer; }

long tail_call(long x) { return opaque((void*)opaque(&x)); }

long large_frame(void) {
  char buffer[70000];
  return opaque(buffer) + 1;
}

long variable_frame(long size) {
  long sum = 0;
  for (long i = 1; i < size; i++) {
    char buffer[i];
    sum += opaque(buffer);
  }
  return sum;
}

double floats(double x, double y) { return x * (double)opaque(0) + y * (double)opaque(0); }
