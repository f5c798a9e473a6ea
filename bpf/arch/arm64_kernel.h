// How the BPF programs read a task's registers on arm64. Include it through bpf/arch/kernel.h.
#pragma once

// The __ARCH_WANT macros make <asm-generic/unistd.h> define every system call that we need, even
// when the installed headers are for another processor.
#define __ARCH_WANT_TIME32_SYSCALLS  // NOLINT(bugprone-reserved-identifier)
#define __ARCH_WANT_SYS_CLONE3       // NOLINT(bugprone-reserved-identifier)
#include <asm-generic/unistd.h>
#include <linux/bpf.h>

#include "bpf/arch/arm64.h"
// libbpf's headers need the kernel's types, so they are included last.
#include <bpf/bpf_helpers.h>

struct thread_struct {
  struct {
    unsigned long tp_value;
  } uw;
} __attribute__((preserve_access_index));

// The kernel saves the thread pointer only when a thread leaves a CPU, so a new program's main
// thread has none at first.
OCS_INLINE __u64 thread_pointer(const struct thread_struct* thread) { return thread->uw.tp_value; }

OCS_INLINE __u64 first_thread_locals(const struct thread_struct* thread, __u64 bytes) {
  return thread_pointer(thread) + 16;
}

// The first fields of the kernel's `struct pt_regs`.
struct kernel_registers {
  struct ocs_saved_registers user;
  __u64 original_x0;
  __s32 system_call;
};

enum { PSTATE_LEVEL = 0xf, PSTATE_32_BIT = 0x10 };

OCS_INLINE bool in_kernel_mode(const struct ocs_saved_registers* registers) {
  return (registers->pstate & PSTATE_LEVEL) != 0;
}

OCS_INLINE __u64 first_argument(const struct ocs_saved_registers* registers) {
  return registers->general[0];
}
OCS_INLINE __u64 second_argument(const struct ocs_saved_registers* registers) {
  return registers->general[1];
}
OCS_INLINE __u64 third_argument(const struct ocs_saved_registers* registers) {
  return registers->general[2];
}
OCS_INLINE __u64 result(const struct ocs_saved_registers* registers) {
  return registers->general[0];
}
OCS_INLINE __u64 young_pointer(const struct ocs_saved_registers* registers) {
  return registers->general[OCS_YOUNG_POINTER];
}
OCS_INLINE bool is_in_string_instruction(const struct ocs_saved_registers* registers) {
  return false;
}

// A system call's result replaces its first argument.
OCS_INLINE __u64 first_call_argument(const struct ocs_saved_registers* registers) {
  return ((const struct kernel_registers*)registers)->original_x0;
}

OCS_INLINE __s64 system_call_number(const struct ocs_saved_registers* registers) {
  return ((const struct kernel_registers*)registers)->system_call;
}

OCS_INLINE __u64 stack_pointer(const struct ocs_saved_registers* registers) {
  return registers->general[OCS_SP];
}
OCS_INLINE __u64 program_counter(const struct ocs_saved_registers* registers) {
  return registers->pc;
}

OCS_INLINE bool read_registers_of(struct task_struct* task, struct ocs_registers* registers) {
  const struct ocs_saved_registers* saved = (const void*)bpf_task_pt_regs(task);
  bpf_probe_read_kernel(registers, __builtin_offsetof(struct ocs_saved_registers, pstate), saved);
  // x8 holds the system call's number throughout the call, except at the end of an exec.
  const __s64 call = system_call_number(saved);
  registers->in_system_call = call >= 0 && registers->general[OCS_X8] == (__u64)call;
  return (saved->pstate & PSTATE_32_BIT) == 0;
}
