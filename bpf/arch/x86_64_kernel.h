// How the BPF programs read a task's registers on x86-64. Include it through bpf/arch/kernel.h.
#pragma once

#include <asm/unistd_64.h>
#include <linux/bpf.h>

#include "bpf/arch/x86_64.h"
// libbpf's headers need the kernel's types, so they are included last.
#include <bpf/bpf_helpers.h>

struct thread_struct {
  unsigned long fsbase;
} __attribute__((preserve_access_index));

OCS_INLINE __u64 thread_pointer(const struct thread_struct* thread) { return thread->fsbase; }

// Returns the address of the `bytes` of thread-local storage next to the thread pointer, where the
// main executable's variables are.
OCS_INLINE __u64 first_thread_locals(const struct thread_struct* thread, __u64 bytes) {
  return thread_pointer(thread) - bytes;
}

OCS_INLINE bool in_kernel_mode(const struct ocs_saved_registers* registers) {
  return (registers->cs & 3) == 0;
}

OCS_INLINE __u64 first_argument(const struct ocs_saved_registers* registers) {
  return registers->rdi;
}
OCS_INLINE __u64 first_call_argument(const struct ocs_saved_registers* registers) {
  return registers->rdi;
}
OCS_INLINE __u64 second_argument(const struct ocs_saved_registers* registers) {
  return registers->rsi;
}
OCS_INLINE __u64 third_argument(const struct ocs_saved_registers* registers) {
  return registers->rdx;
}
OCS_INLINE __u64 result(const struct ocs_saved_registers* registers) { return registers->rax; }
OCS_INLINE __u64 young_pointer(const struct ocs_saved_registers* registers) {
  return registers->r15;
}

// Whether the processor is in a `rep movs` or `rep stos`, of bytes or of wider units.
OCS_INLINE bool is_in_string_instruction(const struct ocs_saved_registers* registers) {
  __u8 code[3] = {};
  if (in_kernel_mode(registers)) {
    bpf_probe_read_kernel(code, sizeof code, (const void*)registers->rip);
  } else {
    bpf_probe_read_user(code, sizeof code, (const void*)registers->rip);
  }
  const __u8 opcode = ((code[1] & 0xf0) == 0x40 ? code[2] : code[1]) & 0xfe;
  return code[0] == 0xf3 && (opcode == 0xa4 || opcode == 0xaa);
}

// Returns a negative number outside a system call. `registers` must be a task's saved user
// registers, and not those of a perf event.
OCS_INLINE __s64 system_call_number(const struct ocs_saved_registers* registers) {
  return (__s64)registers->orig_rax;
}

OCS_INLINE __u64 stack_pointer(const struct ocs_saved_registers* registers) {
  return registers->rsp;
}
OCS_INLINE __u64 program_counter(const struct ocs_saved_registers* registers) {
  return registers->rip;
}

// Reads a task's user registers, and returns false for a 32-bit task.
OCS_INLINE bool read_registers_of(struct task_struct* task, struct ocs_registers* registers) {
  const __u16 user32_cs = 0x23;
  struct ocs_saved_registers saved;
  bpf_probe_read_kernel(&saved, sizeof saved, (const void*)bpf_task_pt_regs(task));
  OCS_COPY_REGISTERS(registers, &saved);
  // `syscall` leaves pc in rcx. At the end of an exec or a sigreturn, pc is somewhere else.
  registers->in_system_call = (__s64)saved.orig_rax >= 0 && saved.rcx == saved.rip;
  return (__u16)saved.cs != user32_cs;
}
