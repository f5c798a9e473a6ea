// The few kernel fields that the programs read. libbpf relocates them against the running kernel's
// BTF, so building needs none.
#pragma once

#include <linux/bpf.h>

#include "bpf/abi/x86_64.h"
// After the kernel's own types.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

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
  unsigned long start_stack;
  unsigned long arg_start;
  unsigned long arg_end;
};

typedef struct {
  unsigned long __mm_flags[1];  // NOLINT(bugprone-reserved-identifier)
} mm_flags_t;

// Linux 6.18 and later.
struct mm_struct___wide_flags {
  mm_flags_t flags;
};

enum task_dumpable { TASK_DUMPABLE_OWNER = 1 };

// Where later kernels keep what was in those flags.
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
  int group_exit_code;
  unsigned long long sum_sched_runtime;
};

struct sched_entity {
  __u64 sum_exec_runtime;
};

struct thread_struct {
  unsigned long fsbase;
};

struct task_struct {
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
  struct sched_entity se;
  struct thread_struct thread;
};

#pragma clang attribute pop

// struct pt_regs, whose layout is part of the ABI.
struct saved_registers {
  __u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
  __u64 orig_rax, rip, cs, eflags, rsp, ss;
};

OCS_INLINE bool in_kernel_mode(const struct saved_registers* registers) {
  return (registers->cs & 3) == 0;
}

// Of the current task. Returns false for a 32-bit one. It has a frame of its own, as a chain of
// calls has only 512 bytes of stack.
OCS_VERIFIED_ONCE int read_user_registers(struct ocs_registers* registers) {
  if (!registers) return false;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u16 user32_cs = 0x23;
  struct saved_registers saved;
  bpf_probe_read_kernel(&saved, sizeof saved, (const void*)bpf_task_pt_regs(task));
  OCS_COPY_REGISTERS(registers, &saved);
  // `syscall` leaves pc in rcx. At the end of an exec or a sigreturn, pc is somewhere else.
  registers->in_system_call = (__s64)saved.orig_rax >= 0 && saved.rcx == saved.rip;
  return (__u16)saved.cs != user32_cs;
}
