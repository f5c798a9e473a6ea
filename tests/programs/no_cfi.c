// Is compiled without CFI, and does what makes such code hard to follow.
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noipa))

static volatile int sink;

APART static int variable_frame(int size) {
  char buffer[size + 32];
  return snprintf(buffer, sizeof buffer, "%d %s %g", size, "text", sin(size) * pow(size, 1.5));
}

// A table of jumps, in a function that has a frame.
APART static int choose(int which, int kept) {
  switch (which) {
    case 0:
      return kept + variable_frame(kept);
    case 1:
      return kept * variable_frame(3);
    case 2:
      return kept - (int)strlen(getenv("PATH"));
    case 3:
      sink = kept;
      return sink;
    case 4:
      return kept ^ variable_frame(700);
    default:
      return 0;
  }
}

APART static void stop(int status) { exit(status); }

// Its call never returns, and the next function is reached only through a pointer.
APART static void finish(void) {
  stop(sink == 12345);
  __builtin_unreachable();
}

APART static int by_pointer(const void* a, const void* b) {
  return choose(*(const int*)a % 6, 1) - choose(*(const int*)b % 6, 2);
}

APART static void on_signal(int number) { sink = choose(0, number); }

int (*volatile comparison)(const void*, const void*) = by_pointer;

int main(void) {
  int numbers[] = {5, 4, 3, 2, 1, 0};
  qsort(numbers, 6, sizeof *numbers, comparison);
  if (signal(SIGUSR1, on_signal) == SIG_ERR || raise(SIGUSR1) != 0) return 1;
  free(memset(malloc(5000), sink, 5000));
  finish();
}
