// The C side of busy5.ml, which makes rare states of the runtime common.
#include <caml/memory.h>
#include <caml/misc.h>
#include <caml/mlvalues.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

static const double kHiddenSeconds = 0.04;
static value reference;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Leaves the heap half changed for a while, as a thread does during a minor collection.
static void hide_contents(void) {
  const value contents = Field(reference, 0);
  caml_modify(&Field(reference, 0), Val_unit);
  for (const double end = seconds() + kHiddenSeconds; seconds() < end;) continue;
  caml_modify(&Field(reference, 0), contents);
}

// A backup thread blocks all signals.
static void hide_if_backup_thread(void) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  if (sigismember(&blocked, SIGURG)) hide_contents();
}

value hide_as_domains_end(value old_reference) {
  reference = old_reference;
  caml_domain_terminated_hook = hide_contents;
  return Val_unit;
}

value hide_in_backup_threads(value old_reference) {
  reference = old_reference;
  caml_minor_gc_begin_hook = hide_if_backup_thread;
  return Val_unit;
}

extern void (*caml_domain_initialize_hook)(void);
static void (*initialize_domain)(void);

// Fills the chunks that malloc will hand out next with pointers to a dangling local root.
static void litter_and_initialize(void) {
  static value dangling = 0x1000;
  static struct caml__roots_block litter = {.ntables = 1, .nitems = 1, .tables = {&dangling}};
  for (size_t words = 3; words < 64; words += 2) {
    void* volatile* chunk = malloc(words * sizeof *chunk);
    for (size_t i = 0; i < words; i++) chunk[i] = &litter;
    free((void*)chunk);
  }
  initialize_domain();
}

value litter_as_domains_start(value unit) {
  initialize_domain = caml_domain_initialize_hook;
  caml_domain_initialize_hook = litter_and_initialize;
  return unit;
}
