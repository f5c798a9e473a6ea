/* With WORK defined, a library. Without, a program that loads and unloads two of them in turn. */
#ifdef WORK

__attribute__((noipa)) static unsigned long WORK(unsigned long x) {
  volatile char frame[FRAME];
  for (int i = 0; i < 3000000; i++) x = x * 1103515245 + 12345;
  return frame[x % FRAME] = (char)x;
}

unsigned long entry(void) { return WORK(1) + 1; }

#else

#include <dlfcn.h>
#include <stdio.h>

static inline __attribute__((always_inline)) void call(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  unsigned long (*entry)(void) = (unsigned long (*)(void))dlsym(library, "entry");
  printf("%lx\n", (unsigned long)entry / 4096);
  entry();
  dlclose(library);
  __asm__ volatile("");
}

__attribute__((noipa)) void call_one(void) { call("./one.so"); }
__attribute__((noipa)) void call_two(void) { call("./two.so"); }

int main(void) {
  for (int i = 0; i < 100; i++) {
    call_one();
    call_two();
  }
}

#endif
