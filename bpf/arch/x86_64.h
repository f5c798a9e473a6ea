// The registers and ABI of x86-64, for the stack walker. Include it through bpf/arch/arch.h.
#pragma once

#include <linux/elf-em.h>

#include "bpf/arch/types.h"

#define OCS_PROCESSOR "x86_64"

// The registers are numbered as in DWARF.
enum ocs_register {
  OCS_RAX,
  OCS_RDX,
  OCS_RCX,
  OCS_RBX,
  OCS_RSI,
  OCS_RDI,
  OCS_RBP,
  OCS_SP,
  OCS_R8,
  OCS_R9,
  OCS_R10,
  OCS_R11,
  OCS_R12,
  OCS_R13,
  OCS_R14,
  OCS_R15,
  OCS_PC,
  // Code outside the arch folders names registers by their role, with these aliases.
  OCS_FRAME_POINTER = OCS_RBP,
  OCS_RESULT = OCS_RAX,
  OCS_FIRST_ARGUMENT = OCS_RDI,
  OCS_SECOND_ARGUMENT = OCS_RSI,
  OCS_RETURN_REGISTER = OCS_PC,  // x86-64's CFI describes the return address as register 16.
  OCS_DOMAIN_STATE = OCS_R14,
  OCS_YOUNG_POINTER = OCS_R15,
  OCS_NOALLOC_SP = OCS_RBX,  // OCaml 5 keeps its stack pointer in rbx during a noalloc call.
};

enum {
  OCS_ELF_MACHINE = EM_X86_64,
  OCS_RELATIVE_RELOCATION = 8,
  OCS_GENERAL_REGISTERS = 16,
  // Stacks are copied in units of the smallest page. The running kernel's pages may be larger.
  OCS_PAGE_SIZE = 4096,
  OCS_RED_ZONE = 128,
  OCS_ADDRESS_BITS = 48,
  OCS_INSTRUCTION_ALIGNMENT = 1,
  OCS_CALL_BYTES = 5,   // A direct call instruction is 5 bytes long.
  OCS_CALL_PUSHES = 8,  // A call pushes an 8-byte return address.
  OCS_SAMPLES_ALLOCATION = true,
  // The number of callee-saved registers that unwinding restores; see `ocs_tracked_register`.
  OCS_TRACKED_REGISTERS = 3,
  // The offsets of the interrupted registers, and of the interrupted sp, from the stack pointer at
  // the return from a signal handler.
  OCS_SIGNAL_REGISTERS = 40,
  OCS_SIGNAL_SP = 160,
};

struct ocs_registers {
  __u64 general[OCS_GENERAL_REGISTERS];
  __u64 pc;
  // If `in_system_call` is set, pc is after the `syscall`, and may already be in the next function.
  __u64 in_system_call;
};
OCS_ASSERT_SIZE(struct ocs_registers, 144);

// The registers that unwinding restores. rbp is C's frame pointer. OCaml 5 keeps its stack pointer
// in rbx during a noalloc call, and in r13 while it records a backtrace or frees a fiber.
OCS_INLINE enum ocs_register ocs_tracked_register(int index) {
  if (index == 0) return OCS_RBX;
  return index == 1 ? OCS_RBP : OCS_R13;
}

OCS_INLINE __u64 ocs_strip_signature(__u64 address, __u64 address_mask) {
  (void)address_mask;
  return address;
}

// The kernel's struct pt_regs, whose layout is part of the ABI.
struct ocs_saved_registers {
  __u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
  __u64 orig_rax, rip, cs, eflags, rsp, ss;
};

// Whether a stopped thread entered the kernel by a system call, and not by an interrupt or a fault.
OCS_INLINE bool ocs_in_system_call(const struct ocs_saved_registers* saved) {
  return (__s64)saved->orig_rax >= 0;
}

// Makes a system call that failed with EINTR start again once its thread resumes with no signal
// handler to run, by the kernel's code ERESTARTNOHAND. Returns whether `saved` was changed.
OCS_INLINE bool ocs_restart_interrupted_call(struct ocs_saved_registers* saved) {
  const __s64 interrupted = -4;
  const __s64 restart = -514;
  if (!ocs_in_system_call(saved) || (__s64)saved->rax != interrupted) return false;
  saved->rax = (__u64)restart;
  return true;
}

// The first fields of the kernel's `struct sigcontext`.
struct ocs_signal_context {
  __u64 r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip;
};

// Fills an `ocs_registers` from an `ocs_saved_registers` or an `ocs_signal_context`.
#define OCS_COPY_REGISTERS(to, from)      \
  do {                                    \
    (to)->general[OCS_RAX] = (from)->rax; \
    (to)->general[OCS_RDX] = (from)->rdx; \
    (to)->general[OCS_RCX] = (from)->rcx; \
    (to)->general[OCS_RBX] = (from)->rbx; \
    (to)->general[OCS_RSI] = (from)->rsi; \
    (to)->general[OCS_RDI] = (from)->rdi; \
    (to)->general[OCS_RBP] = (from)->rbp; \
    (to)->general[OCS_SP] = (from)->rsp;  \
    (to)->general[OCS_R8] = (from)->r8;   \
    (to)->general[OCS_R9] = (from)->r9;   \
    (to)->general[OCS_R10] = (from)->r10; \
    (to)->general[OCS_R11] = (from)->r11; \
    (to)->general[OCS_R12] = (from)->r12; \
    (to)->general[OCS_R13] = (from)->r13; \
    (to)->general[OCS_R14] = (from)->r14; \
    (to)->general[OCS_R15] = (from)->r15; \
    (to)->pc = (from)->rip;               \
  } while (0)
