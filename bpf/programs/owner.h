// Finds which user may see a process. Each sample checks again, so that no change of credentials
// goes unnoticed.
#pragma once

#include "bpf/programs/kernel_types.h"

// If a kernel keeps the dumpable flag in a place that we do not know, no process is dumpable.
OCS_INLINE bool is_dumpable(struct task_struct* task) {
  if (bpf_core_field_exists(task->exec_state))
    return task->exec_state->dumpable == TASK_DUMPABLE_OWNER;
  struct mm_struct* mm = task->mm;
  struct mm_struct___wide_flags* wide = (void*)mm;
  unsigned long flags = 0;
  if (bpf_core_field_exists(wide->flags.__mm_flags)) {
    bpf_core_read(&flags, sizeof flags, &wide->flags);
  } else if (bpf_core_field_exists(mm->flags)) {
    flags = mm->flags;
  }
  return (flags & 3) == TASK_DUMPABLE_OWNER;
}

// Returns the task's uid, or 0 if it is set-uid, set-gid or not dumpable. `task->mm` must be set.
OCS_INLINE __u32 owner_of(struct task_struct* task) {
  const struct cred* ids = task->real_cred;
  const __u32 user = ids->uid.val;
  const __u32 group = ids->gid.val;
  const __u32 differences = (ids->euid.val ^ user) | (ids->suid.val ^ user) |
                            (ids->egid.val ^ group) | (ids->sgid.val ^ group);
  return differences == 0 && is_dumpable(task) ? user : 0;
}
