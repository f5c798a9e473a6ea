// All that the BPF programs know about the processor, beyond what the walker does.
#pragma once

#include <asm/unistd_64.h>
#include <linux/bpf.h>

#include "bpf/arch/x86_64.h"
// These need the kernel's own types.
#include <bpf/bpf_helpers.h>

struct thread_struct {
  unsigned long fsbase;
} __attribute__((preserve_access_index));

OCS_INLINE __u64 thread_pointer(const struct thread_struct* thread) { return thread->fsbase; }

// struct pt_regs, whose layout is part of the ABI.
struct saved_registers {
  __u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
  __u64 orig_rax, rip, cs, eflags, rsp, ss;
};

OCS_INLINE bool in_kernel_mode(const struct saved_registers* registers) {
  return (registers->cs & 3) == 0;
}

OCS_INLINE __u64 first_argument(const struct saved_registers* registers) { return registers->rdi; }
OCS_INLINE __u64 second_argument(const struct saved_registers* registers) { return registers->rsi; }
OCS_INLINE __u64 third_argument(const struct saved_registers* registers) { return registers->rdx; }
OCS_INLINE __u64 result(const struct saved_registers* registers) { return registers->rax; }
OCS_INLINE __u64 young_pointer(const struct saved_registers* registers) { return registers->r15; }

// Whether the processor is in a `rep movs` or `rep stos`, of bytes or of wider units.
OCS_INLINE bool is_in_string_instruction(const struct saved_registers* registers) {
  __u8 code[3] = {};
  if (in_kernel_mode(registers)) {
    bpf_probe_read_kernel(code, sizeof code, (const void*)registers->rip);
  } else {
    bpf_probe_read_user(code, sizeof code, (const void*)registers->rip);
  }
  const __u8 opcode = ((code[1] & 0xf0) == 0x40 ? code[2] : code[1]) & 0xfe;
  return code[0] == 0xf3 && (opcode == 0xa4 || opcode == 0xaa);
}

enum system_call_kind { OTHER_CALL, SLEEP_CALL, CHILD_CALL, FUTEX_CALL, NO_CALL };

OCS_INLINE enum system_call_kind system_call_of(const struct saved_registers* registers) {
  switch (registers->orig_rax) {
    case __NR_nanosleep:
    case __NR_clock_nanosleep:
    case __NR_pause:
    case __NR_rt_sigsuspend:
    case __NR_rt_sigtimedwait:
      return SLEEP_CALL;
    case __NR_select:
    case __NR_pselect6:
      return (__u32)registers->rdi == 0 ? SLEEP_CALL : OTHER_CALL;
    case __NR_poll:
    case __NR_ppoll:
      return (__u32)registers->rsi == 0 ? SLEEP_CALL : OTHER_CALL;
    case __NR_wait4:
    case __NR_waitid:
    case __NR_vfork:
    case __NR_clone:
    case __NR_clone3:
      return CHILD_CALL;
    case __NR_futex:
      return FUTEX_CALL;
    default:
      return (__s64)registers->orig_rax < 0 ? NO_CALL : OTHER_CALL;
  }
}

OCS_INLINE __u64 stack_pointer(const struct saved_registers* registers) { return registers->rsp; }
OCS_INLINE __u64 program_counter(const struct saved_registers* registers) { return registers->rip; }

// Reads a task's user registers, and returns false for a 32-bit task.
OCS_INLINE bool read_registers_of(struct task_struct* task, struct ocs_registers* registers) {
  const __u16 user32_cs = 0x23;
  struct saved_registers saved;
  bpf_probe_read_kernel(&saved, sizeof saved, (const void*)bpf_task_pt_regs(task));
  OCS_COPY_REGISTERS(registers, &saved);
  // `syscall` leaves pc in rcx. At the end of an exec or a sigreturn, pc is somewhere else.
  registers->in_system_call = (__s64)saved.orig_rax >= 0 && saved.rcx == saved.rip;
  return (__u16)saved.cs != user32_cs;
}

// This is not inlined, as a chain of calls has only 512 bytes of stack.
OCS_VERIFIED_ONCE int read_user_registers(struct ocs_registers* registers) {
  return registers && read_registers_of(bpf_get_current_task_btf(), registers);
}
