// usage: take_debug_registers COMMAND...
// Runs the command with a watchpoint set on it, as a debugger would.
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char** arguments) {
  struct perf_event_attr watchpoint = {.type = PERF_TYPE_BREAKPOINT,
                                       .size = sizeof watchpoint,
                                       .bp_type = HW_BREAKPOINT_W,
                                       .bp_addr = 4096,
                                       .bp_len = 8,
                                       .exclude_kernel = 1};
  if (count > 1 && syscall(SYS_perf_event_open, &watchpoint, 0, -1, -1, 0) >= 0)
    execv(arguments[1], &arguments[1]);
  return 1;
}
