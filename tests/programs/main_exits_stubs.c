#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <caml/mlvalues.h>

static double seconds;

void* survivor(void* unused) {
  while (clock() < seconds * CLOCKS_PER_SEC) {
    for (volatile int i = 0; i < 100000; i++) continue;
  }
  exit(0);
}

value leave_to_thread(value limit) {
  pthread_t thread;
  seconds = Double_val(limit);
  pthread_create(&thread, NULL, survivor, NULL);
  return syscall(SYS_exit, 0);
}
