#include <math.h>

#include <caml/mlvalues.h>

intnat stub_mix(intnat seed) {
  uintnat x = seed;
  for (int i = 0; i < 16; i++) x = x * 1103515245 + 12345;
  return x;
}

double stub_wave(double x) { return cos(x) * log(x) + 1.0; }
