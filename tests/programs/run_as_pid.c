/* usage: run_as_pid PID PROGRAM */
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  pid_t pid = atoi(arguments[1]);
  struct clone_args request = {
      .exit_signal = SIGCHLD, .set_tid = (unsigned long)&pid, .set_tid_size = 1};
  if (syscall(SYS_clone3, &request, sizeof request) == 0) execv(arguments[2], arguments + 2);
  int status = 1;
  waitpid(pid, &status, 0);
  return status != 0;
}
