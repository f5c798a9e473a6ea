// Tracks which processes are sampled. BPF does so at fork and exec, so that no child's first sample
// is missed.
#pragma once

#include "bpf/programs/owner.h"
#include "bpf/programs/stack_copy.h"

enum {
  MAX_FINAL_STACK_BYTES = 256 << 10,
  NO_MEMORY = 1,  // NO_MEMORY differs from the address of every `mm_struct`.
};

// `own_namespace` and `own_level` identify the profiler's PID namespace.
__u64 own_namespace = 0;
__u32 own_level = 0;

// The exec and exit tracepoints each have their own scratch space, as one can preempt the other.
enum hook { BEFORE_EXEC, BEFORE_EXIT, HOOKS };

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, HOOKS);
  __type(key, __u32);
  __type(value, struct stack_copy);
} stack_copies SEC(".maps");

OCS_INLINE struct upid* id_at_level(struct pid* pid, __u64 level) {
  return (struct upid*)((char*)pid + bpf_core_field_offset(pid->numbers) +
                        level * bpf_core_type_size(struct upid));
}

// Returns a thread's id in the profiler's PID namespace, or 0 if it has none there.
OCS_INLINE __u32 visible_id(struct task_struct* task) {
  if (own_level == 0) return (__u32)task->pid;
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  if (!pid || BPF_CORE_READ(pid, level) < own_level) return 0;
  struct upid* id = id_at_level(pid, own_level);
  return (__u64)BPF_CORE_READ(id, ns) == own_namespace ? (__u32)BPF_CORE_READ(id, nr) : 0;
}

// Returns a thread's id in its own PID namespace.
OCS_INLINE __u32 own_id(struct task_struct* task) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  struct upid* id = id_at_level(pid, BPF_CORE_READ(pid, level));
  return (__u32)BPF_CORE_READ(id, nr);
}

OCS_INLINE __u32 visible_pid(struct task_struct* task) { return visible_id(task->group_leader); }

// Returns how long a thread has waited for a CPU in all, or 0 if the kernel does not count that.
OCS_INLINE __u64 run_delay_of(struct task_struct* task) {
  return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

// Returns the mappings that userspace has published for the process's current program, or null.
OCS_INLINE const struct ocs_space* current_space(__u32 pid, const struct ocs_process* process) {
  const struct ocs_space* space = bpf_map_lookup_elem(&spaces, &pid);
  return space && space->as_of >= process->since ? space : 0;
}

// Returns the process's entry, or null if it is not sampled or `only_user` or `only_owner` filters
// it out.
OCS_INLINE struct ocs_process* find_process(struct task_struct* task, __u32 pid) {
  struct ocs_process* process = bpf_map_lookup_elem(&processes, &pid);
  if (!process || process->awaits_exec) return 0;
  if (track_owners && task->mm) process->owner = owner_of(task);
  if (only_owner >= 0 && only_owner != process->owner) return 0;
  return only_user < 0 || only_user == task->real_cred->uid.val ? process : 0;
}

OCS_INLINE bool is_sampled(struct task_struct* task, __u32 pid) {
  const struct ocs_process* process = find_process(task, pid);
  if (!process) return false;
  const struct ocs_space* space = follow_every_exec ? current_space(pid, process) : 0;
  return !space || !space->ignored;
}

OCS_INLINE void follow(__u32 pid, struct task_struct* task, __u64 ticks) {
  const struct ocs_process process = {.since = bpf_ktime_get_ns(),
                                      .memory = (__u64)task->mm,
                                      .owner = track_owners ? owner_of(task) : 0,
                                      .ticks = ticks,
                                      .earlier_peak_pages = task->signal->maxrss};
  if (bpf_map_update_elem(&processes, &pid, &process, BPF_ANY) != 0) {
    __sync_fetch_and_add(&counters.missed_processes, 1);
  }
}

OCS_INLINE void fill_header(struct ocs_header* header, struct task_struct* task, __u32 pid,
                            enum ocs_record_type type) {
  header->time = bpf_ktime_get_ns();
  header->pid = pid;
  header->tid = task->pid == task->tgid ? pid : visible_id(task);
  header->type = type;
  header->size = 0;
  const struct ocs_process* process = track_owners ? bpf_map_lookup_elem(&processes, &pid) : 0;
  header->owner = process ? process->owner : 0;
}

// Copies a thread's stack just before exit or exec. Freeing the program's memory can take
// milliseconds, and samples in that time are attributed to this copy, as the stack is gone.
OCS_INLINE void send_final_stack(struct task_struct* task, __u32 pid, __u32 hook) {
  struct stack_copy* s = bpf_map_lookup_elem(&stack_copies, &hook);
  if (!s || !task->mm || !read_user_registers(&s->state.registers)) return;
  fill_header(&s->state.header, task, pid, OCS_RECORD_FINAL_STACK);
  measure_stacks(s);
  send_stack_copy(s, OCS_RECORD_FINAL_STACK, MAX_FINAL_STACK_BYTES);
}

// Userspace runs `find_own_namespace` once, so the current task is the profiler itself.
SEC("raw_tp")
int find_own_namespace(void* context) {
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  own_level = BPF_CORE_READ(pid, level);
  struct upid* id = id_at_level(pid, own_level);
  own_namespace = (__u64)BPF_CORE_READ(id, ns);
  return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64* arguments) {
  struct task_struct* parent = (struct task_struct*)arguments[0];
  struct task_struct* child = (struct task_struct*)arguments[1];
  if (child->pid != child->tgid) return 0;
  const __u32 pid = visible_id(child);
  if (pid == 0) return 0;
  if (is_sampled(parent, visible_pid(parent))) {
    follow(pid, child, 0);
  } else {
    // The child may reuse the pid of a process that was sampled.
    bpf_map_delete_elem(&processes, &pid);
  }
  return 0;
}

// `sched_prepare_exec` exists from Linux 6.10 on. As a raw tracepoint's program, `before_exec`
// loads on older kernels too.
SEC("raw_tp/sched_prepare_exec")
int before_exec(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = visible_pid(task);
  struct ocs_process* process = bpf_map_lookup_elem(&processes, &pid);
  if (!process || !is_sampled(task, pid)) return 0;
  send_final_stack(task, pid, BEFORE_EXEC);
  // In `posix_spawn`, the parent can free the child's stack before the exec has replaced the shared
  // memory. So later samples must use the stack copy just sent, and not read the stack.
  if (task->vfork_done) process->memory = NO_MEMORY;
  return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = visible_pid(task);
  const struct ocs_process* before = bpf_map_lookup_elem(&processes, &pid);
  if (pid == 0 || !(follow_every_exec || before)) return 0;
  follow(pid, task, before ? before->ticks : 0);
  if (only_owner >= 0 && !find_process(task, pid)) return 0;

  struct ocs_exec* exec = bpf_ringbuf_reserve(&ring, sizeof *exec, 0);
  if (!exec) return 0;
  fill_header(&exec->header, task, pid, OCS_RECORD_EXEC);
  const __u64 start = task->mm->arg_start;
  __u64 size = task->mm->arg_end - start;
  if (size > OCS_COMMAND_BYTES) size = OCS_COMMAND_BYTES;
  if (bpf_probe_read_user(exec->arguments, (__u32)size, (const void*)start) == 0) {
    exec->header.size = (__u32)size;
  }
  bpf_ringbuf_submit(exec, wakeup_flags());
  return 0;
}

// Before Linux 6.16, `sched_process_exit` fires after the memory is freed, too late to copy the
// thread's stack.
SEC("tp_btf/sched_process_exit")
int on_exit(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = visible_pid(task);
  if (!is_sampled(task, pid)) return 0;
  send_final_stack(task, pid, BEFORE_EXIT);

  struct signal_struct* group = task->signal;
  const struct ocs_process* process = bpf_map_lookup_elem(&processes, &pid);
  if (group->live.counter != 0 || !process) return 0;
  struct ocs_exit exit = {
      .cpu_ns = group->sum_sched_runtime + task->se.sum_exec_runtime,
      .wait_status = (__u32)(group->group_exit_code ? group->group_exit_code : task->exit_code),
      .omits_threads = group->nr_threads > (task->pid == task->tgid ? 1 : 2),
      .ticks = process->ticks,
      .peak_pages = group->maxrss > process->earlier_peak_pages ? group->maxrss : 0,
  };
  if (task->pid != task->tgid) exit.cpu_ns += task->group_leader->se.sum_exec_runtime;
  fill_header(&exit.header, task, pid, OCS_RECORD_EXIT);
  send(&exit, sizeof exit);
  return 0;
}
