// The few kernel fields that the BPF programs read. libbpf relocates them against the running
// kernel's BTF (CO-RE), so the build needs no vmlinux.h.
#pragma once

#include "bpf/arch/kernel.h"
// libbpf's headers need the kernel's types, so they are included last.
#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
  int counter;
} atomic_t;

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct mm_struct {
  unsigned long flags;
  unsigned long stack_vm;
  unsigned long start_stack;
  unsigned long arg_start;
  unsigned long arg_end;
};

typedef struct {
  unsigned long __mm_flags[1];  // NOLINT(bugprone-reserved-identifier)
} mm_flags_t;

// Linux 6.18 made `mm_struct.flags` a bitmap.
struct mm_struct___wide_flags {
  mm_flags_t flags;
};

enum task_dumpable { TASK_DUMPABLE_OWNER = 1 };

// Recent kernels keep the dumpable state in `task_exec_state`, and not in `mm_struct.flags`.
struct task_exec_state {
  enum task_dumpable dumpable;
};

typedef struct {
  __u32 val;
} kuid_t;

typedef struct {
  __u32 val;
} kgid_t;

struct cred {
  kuid_t uid, suid, euid;
  kgid_t gid, sgid, egid;
};

struct signal_struct {
  atomic_t live;
  int nr_threads;
  int group_exit_code;
  unsigned long long sum_sched_runtime;
  unsigned long maxrss;
};

struct sched_entity {
  __u64 sum_exec_runtime;
};

struct sched_info {
  unsigned long long run_delay;
};

struct task_struct {
  unsigned int __state;  // NOLINT(bugprone-reserved-identifier)
  int on_cpu;
  unsigned long nvcsw;
  unsigned long nivcsw;
  __u64 start_time;
  struct sched_info sched_info;
  int pid;
  int tgid;
  int exit_code;
  char comm[16];
  struct mm_struct* mm;
  const struct cred* real_cred;
  struct task_exec_state* exec_state;
  struct pid* thread_pid;
  struct task_struct* group_leader;
  struct signal_struct* signal;
  struct completion* vfork_done;
  struct sched_entity se;
  struct thread_struct thread;
};

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {  // NOLINT(bugprone-reserved-identifier)
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

#pragma clang attribute pop
