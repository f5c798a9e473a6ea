// The structs that userspace and BPF share to sample off-CPU waits. docs/waits.md has the method.
#pragma once

#include "bpf/abi/records.h"

enum { OCS_MAX_WAITING_THREADS = 16384, OCS_WAIT_FRAMES = 24 };

// Why a thread was off the CPU, as far as the kernel can tell. The values are bits of a sample's
// labels, as in symbolizer/model/series.h.
enum ocs_wait_cause {
  OCS_WAIT_IO = 0 << 8,
  OCS_WAIT_SLEEP = 1 << 8,
  OCS_WAIT_CHILD = 2 << 8,
  OCS_WAIT_FUTEX = 3 << 8,
  OCS_WAIT_CPU = 4 << 8,
  OCS_WAIT_STOPPED = 5 << 8,
};

// A thread of a profiled process, as the BPF task iterator `list_threads` reports it.
struct ocs_thread {
  struct ocs_thread_state state;
  // A thread has not run if its count of context switches is unchanged and it is not on a CPU.
  __u64 switches;
  __u64 off_since;
  __u32 on_cpu;
  __u32 cause;
  __u64 own_tid;    // `own_tid` is the thread's id in its own PID namespace, as a mutex records it.
  __u64 stack_top;  // `stack_top` is the high end of the thread's C stack.
  __u64 thread_locals;  // The executable's first OCS_THREAD_LOCAL_WORDS are at `thread_locals`.
  char name[OCS_NAME_BYTES];
  __u64 kernel_frames[OCS_WAIT_FRAMES];  // Unused entries of `kernel_frames` are 0.
};
OCS_ASSERT_SIZE(struct ocs_thread, sizeof(struct ocs_thread_state) + 64 + 8 * OCS_WAIT_FRAMES);
