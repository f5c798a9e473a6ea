// Includes all that the BPF programs know about the processor, beyond what the stack walker needs.
#pragma once

#ifdef OCS_ARM64
#include "bpf/arch/arm64_kernel.h"
#else
#include "bpf/arch/x86_64_kernel.h"
#endif

// Returns the registers that the task had when it last left user mode.
OCS_INLINE const struct ocs_saved_registers* saved_registers_of(struct task_struct* task) {
  return (const void*)bpf_task_pt_regs(task);
}

// `read_user_registers` is not inlined, as a chain of BPF calls has only 512 bytes of stack.
OCS_VERIFIED_ONCE int read_user_registers(struct ocs_registers* registers) {
  return registers && read_registers_of(bpf_get_current_task_btf(), registers);
}

enum system_call_kind { OTHER_CALL, SLEEP_CALL, CHILD_CALL, FUTEX_CALL, NO_CALL };

// Maps a legacy system call, which only x86-64 still has, to its modern equivalent.
OCS_INLINE __s64 newest_form_of(__s64 call) {
#ifndef OCS_ARM64
  if (call == __NR_pause) return __NR_rt_sigsuspend;
  if (call == __NR_select) return __NR_pselect6;
  if (call == __NR_poll) return __NR_ppoll;
  if (call == __NR_epoll_wait) return __NR_epoll_pwait;
  if (call == __NR_vfork) return __NR_clone;
#endif
  return call;
}

// Whether an event loop could poll with this system call.
OCS_INLINE bool is_poll(__s64 call) {
  call = newest_form_of(call);
  return call == __NR_epoll_pwait || call == __NR_epoll_pwait2 || call == __NR_ppoll ||
         call == __NR_pselect6 || call == __NR_io_uring_enter;
}

OCS_INLINE enum system_call_kind system_call_of(const struct ocs_saved_registers* registers) {
  switch (newest_form_of(system_call_number(registers))) {
    case __NR_nanosleep:
    case __NR_clock_nanosleep:
    case __NR_rt_sigsuspend:
    case __NR_rt_sigtimedwait:
      return SLEEP_CALL;
    case __NR_pselect6:
      return (__u32)first_call_argument(registers) == 0 ? SLEEP_CALL : OTHER_CALL;
    case __NR_ppoll:
      return (__u32)second_argument(registers) == 0 ? SLEEP_CALL : OTHER_CALL;
    case __NR_wait4:
    case __NR_waitid:
    case __NR_clone:
    case __NR_clone3:
      return CHILD_CALL;
    case __NR_futex:
      return FUTEX_CALL;
    default:
      return system_call_number(registers) < 0 ? NO_CALL : OTHER_CALL;
  }
}
