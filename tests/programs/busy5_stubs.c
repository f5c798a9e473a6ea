// Stretches the moments at which a thread with no OCaml frames has the heap half changed, as it has
// during a minor collection. For that long, nothing points to the contents of a reference.
#include <caml/memory.h>
#include <caml/misc.h>
#include <caml/mlvalues.h>
#include <signal.h>
#include <time.h>

static const double kHiddenSeconds = 0.04;
static value reference;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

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
