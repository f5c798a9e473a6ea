namespace maths {

__attribute__((noipa)) static unsigned long hidden(unsigned long x, int rounds) {
  for (int i = 0; i < rounds; i++) x = x * 1103515245 + 12345;
  return x;
}

}  // namespace maths

extern "C" long cxx_work(long unit) { return maths::hidden(unit, 1000000) == 0 ? 3 : unit; }
