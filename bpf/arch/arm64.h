// The registers and ABI of arm64, for the stack walker. Include it through bpf/arch/arch.h.
#pragma once

#include <linux/elf-em.h>

#include "bpf/arch/types.h"

#define OCS_PROCESSOR "aarch64"

// The registers are numbered as in DWARF.
enum ocs_register {
  OCS_X0 = 0,
  OCS_X1 = 1,
  OCS_X8 = 8,
  OCS_X19 = 19,
  OCS_X21 = 21,
  OCS_X26 = 26,
  OCS_X27 = 27,
  OCS_X28 = 28,
  OCS_X29 = 29,
  OCS_X30 = 30,
  OCS_SP = 31,
  OCS_PC = 32,
  // Code outside the arch folders names registers by their role, with these aliases.
  OCS_FRAME_POINTER = OCS_X29,
  OCS_RESULT = OCS_X0,
  OCS_FIRST_ARGUMENT = OCS_X0,
  OCS_SECOND_ARGUMENT = OCS_X1,
  OCS_RETURN_REGISTER = OCS_X30,
  OCS_DOMAIN_STATE = OCS_X28,
  OCS_YOUNG_POINTER = OCS_X27,
  OCS_NOALLOC_SP = OCS_X29,
};

enum {
  OCS_ELF_MACHINE = EM_AARCH64,
  OCS_RELATIVE_RELOCATION = 1027,
  OCS_GENERAL_REGISTERS = 32,
  OCS_PAGE_SIZE = 4096,
  OCS_RED_ZONE = 0,
  OCS_ADDRESS_BITS = 48,
  OCS_INSTRUCTION_ALIGNMENT = 4,
  OCS_CALL_BYTES = 4,
  OCS_CALL_PUSHES = 0,
  // Allocation sampling needs a watchpoint that traps after the write, and arm64's traps before.
  OCS_SAMPLES_ALLOCATION = false,
  OCS_TRACKED_REGISTERS = 3,
  OCS_SIGNAL_REGISTERS = 312,
  OCS_SIGNAL_SP = 560,
};

struct ocs_registers {
  __u64 general[OCS_GENERAL_REGISTERS];
  __u64 pc;
  // If `in_system_call` is set, pc is after the `svc`, and may already be in the next function.
  __u64 in_system_call;
};
OCS_ASSERT_SIZE(struct ocs_registers, 272);

// The registers that unwinding restores. x29 is C's frame pointer, and holds OCaml 5's stack
// pointer during a noalloc call. x19 holds the return address during OCaml 4's C calls, and x21 the
// stack pointer while OCaml 5 frees a fiber.
OCS_INLINE enum ocs_register ocs_tracked_register(int index) {
  if (index == 0) return OCS_X19;
  return index == 1 ? OCS_X29 : OCS_X21;
}

// Pointer authentication puts a return address's signature in the bits that no user address uses.
OCS_INLINE __u64 ocs_strip_signature(__u64 address, __u64 address_mask) {
  return address & address_mask;
}

// The layout of the kernel's `struct user_pt_regs`.
struct ocs_saved_registers {
  __u64 general[OCS_GENERAL_REGISTERS];
  __u64 pc;
  __u64 pstate;
};

// The registers of arm64 do not show whether a stopped thread entered the kernel by a system call.
OCS_INLINE bool ocs_in_system_call(const struct ocs_saved_registers* saved) {
  (void)saved;
  return false;
}

// A system call that failed with EINTR cannot be restarted, as its result has replaced its first
// argument.
OCS_INLINE bool ocs_restart_interrupted_call(const struct ocs_saved_registers* saved) {
  (void)saved;
  return false;
}

// The part of the kernel's struct sigcontext that has the registers.
struct ocs_signal_context {
  __u64 general[OCS_GENERAL_REGISTERS];
  __u64 pc;
};

// Fills an `ocs_registers` from an `ocs_saved_registers` or an `ocs_signal_context`.
#define OCS_COPY_REGISTERS(to, from)                                       \
  do {                                                                     \
    __builtin_memcpy((to)->general, (from)->general, sizeof(to)->general); \
    (to)->pc = (from)->pc;                                                 \
  } while (0)
