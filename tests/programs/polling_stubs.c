// The clocks and the absolute timer that polling.ml needs, and that the Unix module lacks.
#include <caml/mlvalues.h>
#include <time.h>

enum { NS_PER_SECOND = 1000000000 };

static intnat read_clock(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

intnat monotonic_ns(value unit) { return read_clock(CLOCK_MONOTONIC); }

intnat thread_cpu_ns(value unit) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

value sleep_until_ns(intnat deadline) {
  const struct timespec time = {deadline / NS_PER_SECOND, deadline % NS_PER_SECOND};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
  return Val_unit;
}
