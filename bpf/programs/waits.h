// Samples waits: the time that threads spend off the CPU. A waiting thread's stack does not change,
// so it is walked after the wait, in the thread's own context, when the wait's length is known.
#pragma once

#include "bpf/abi/waits.h"
#include "bpf/programs/sample.h"

enum {
  TASK_SLEEPING = 1,
  TASK_STOPPED_OR_TRACED = 4 | 8,
  TASK_DEAD = 0x80,
  BUDGET_WINDOW_NS = 20 * 1000 * 1000,
  // Less time on the run queue than NOTICEABLE_QUEUE_NS is the ordinary cost of a wake-up.
  NOTICEABLE_QUEUE_NS = 50 * 1000,
};

// Only the part of a wait between `waits_from` and `waits_until` counts. Userspace sets both.
__u64 waits_from = 0;
__u64 waits_until = 0;
// `walks_at_once` is set if the kernel has the tracepoint `sched_exit_tp`. Otherwise a thread's
// stack is walked when it next returns to user mode after a wait.
const volatile __u32 walks_at_once = false;

struct thread_waits {
  __u64 off_since;  // `off_since` is when the thread left its CPU, or 0 while it runs.
  // `run_delay` is the scheduler's total of the thread's run queue time, as of `off_since`.
  __u64 run_delay;
  __u32 state;
  // Systematic sampling of short waits: `sum` accumulates their probabilities, and a wait is
  // sampled when it overflows.
  __u32 sum;
  // If `ns` is not 0, the fields from `ns` on describe a sampled wait whose stack is not yet
  // walked.
  __u64 ns;
  __u64 real_ns;
  __u64 delay_before;
  __u64 pc;
  __u64 sp;
  __u32 cause;
  __u32 kernel_bytes;
  __u64 kernel_frames[OCS_WAIT_FRAMES];
};

// `thread_waits` is keyed by the thread's id in the initial PID namespace.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, SIZED_BY_SOURCE);
  __type(key, __u32);
  __type(value, struct thread_waits);
} thread_waits SEC(".maps");

struct cpu_waits {
  // `has_wait` is set if the CPU's current thread has a sampled wait whose stack is not yet walked.
  __u64 has_wait;
  __u64 thread;  // `thread` is the id of the thread that `on_switch` last saw arrive on the CPU.
  // Waits shorter than the sampling interval times 2^`shift` are subsampled. `charge_walk` adjusts
  // `shift` to keep the stack walks within the budget.
  __u64 shift;
  __u64 window_start;
  __u64 window_cost;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct cpu_waits);
} cpu_waits SEC(".maps");

static const struct thread_waits no_waits = {0};

OCS_INLINE struct cpu_waits* own_cpu_waits(void) {
  const __u32 key = 0;
  return bpf_map_lookup_elem(&cpu_waits, &key);
}

OCS_INLINE __u64 later_of(__u64 a, __u64 b) { return a > b ? a : b; }

OCS_INLINE __u32 cause_of(__u32 state, const struct ocs_saved_registers* registers) {
  if (state == 0) return OCS_WAIT_CPU;
  if (state & TASK_STOPPED_OR_TRACED) return OCS_WAIT_STOPPED;
  const enum system_call_kind call = system_call_of(registers);
  if (call == SLEEP_CALL) return OCS_WAIT_SLEEP;
  if (call == CHILD_CALL) return OCS_WAIT_CHILD;
  return call == FUTEX_CALL ? OCS_WAIT_FUTEX : OCS_WAIT_IO;
}

// Returns when sampling of the thread began. A thread that was never seen to leave a CPU counts as
// waiting since then.
OCS_INLINE __u64 first_followed(struct task_struct* task) {
  const __u32 pid = visible_pid(task);
  const struct ocs_process* process = bpf_map_lookup_elem(&processes, &pid);
  return later_of(task->start_time, process ? process->since : 0);
}

// Returns the thread's entry in `thread_waits`, creating it on first use, or null if the thread is
// not sampled or the map is full.
OCS_INLINE struct thread_waits* waits_of(struct task_struct* task) {
  const __u32 key = (__u32)task->pid;
  if (key == 0) return 0;
  struct thread_waits* waits = bpf_map_lookup_elem(&thread_waits, &key);
  if (waits || !task->mm || !is_sampled(task, visible_pid(task))) return waits;
  if (bpf_map_update_elem(&thread_waits, &key, &no_waits, BPF_NOEXIST) != 0)
    __sync_fetch_and_add(&counters.missed_waits, 1);
  waits = bpf_map_lookup_elem(&thread_waits, &key);
  if (!waits) return 0;
  waits->off_since = first_followed(task);
  waits->run_delay = run_delay_of(task);
  waits->state =
      task->start_time < waits_from && system_call_of(saved_registers_of(task)) != NO_CALL;
  waits->sum = bpf_get_prandom_u32();
  return waits;
}

OCS_INLINE void end_wait(struct task_struct* task, struct thread_waits* waits, __u64 now,
                         const struct cpu_waits* cpu) {
  const __u64 start = later_of(waits->off_since, waits_from);
  const __u64 end = now < waits_until ? now : waits_until;
  if (waits->off_since == 0 || end <= start) return;
  const __u64 ns = end - start;
  const __u64 threshold = interval_ns << cpu->shift;
  if (ns < threshold) {
    const __u32 probability = (__u32)((ns << 24) / threshold << 8);
    if ((waits->sum += probability) >= probability) return;
  }
  // A thread can wait again in the same system call before its stack is walked. The longest wait
  // then supplies the cause and the kernel frames.
  if (ns > waits->real_ns) {
    const struct ocs_saved_registers* registers = saved_registers_of(task);
    waits->real_ns = ns;
    waits->delay_before = waits->run_delay;
    waits->pc = program_counter(registers);
    waits->sp = stack_pointer(registers);
    waits->cause = cause_of(waits->state, registers);
    waits->kernel_bytes =
        (__u32)bpf_get_task_stack(task, waits->kernel_frames, sizeof waits->kernel_frames, 0);
  }
  waits->ns += later_of(ns, threshold);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  const bool preempted = arguments[0] & 1;
  struct task_struct* previous = (struct task_struct*)arguments[1];
  struct task_struct* next = (struct task_struct*)arguments[2];
  const __u32 state = preempted ? 0 : (__u32)arguments[3];
  struct cpu_waits* cpu = own_cpu_waits();
  if (!cpu || waits_from == 0) return 0;
  cpu->has_wait = false;
  cpu->thread = (__u32)next->pid;
  struct thread_waits* leaving = waits_of(previous);
  struct thread_waits* arriving = waits_of(next);
  __u64 now = 0;
  if (leaving) {
    leaving->off_since = now = bpf_ktime_get_ns();
    leaving->run_delay = run_delay_of(previous);
    leaving->state = state;
    const __u32 key = (__u32)previous->pid;
    if (state == TASK_DEAD) bpf_map_delete_elem(&thread_waits, &key);
  }
  if (arriving) {
    end_wait(next, arriving, now != 0 ? now : bpf_ktime_get_ns(), cpu);
    arriving->off_since = 0;
    cpu->has_wait = arriving->ns != 0;
  }
  return 0;
}

// Adjusts the subsampling threshold so that the stack walks of waits take at most half of the
// budget. Each wait is weighted by the threshold at which it was chosen, so changes add no bias.
OCS_INLINE void charge_walk(struct cpu_waits* cpu, __u64 now, __u64 cost) {
  const __u64 elapsed = now - cpu->window_start;
  const __u64 allowed = later_of(elapsed, BUDGET_WINDOW_NS) / interval_ns * budget_ns / 2;
  cpu->window_cost += cost;
  if (cpu->window_cost > allowed) {
    cpu->shift += cpu->shift < 10;
  } else if (elapsed < BUDGET_WINDOW_NS) {
    return;
  } else if (cpu->window_cost < allowed / 3) {
    cpu->shift -= cpu->shift > 0;
  }
  cpu->window_start = now;
  cpu->window_cost = 0;
}

OCS_INLINE void sample_wait(void) {
  struct cpu_waits* cpu = own_cpu_waits();
  if (!cpu || !cpu->has_wait) return;
  cpu->has_wait = false;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 key = (__u32)task->pid;
  struct thread_waits* waits = bpf_map_lookup_elem(&thread_waits, &key);
  if (!waits) return;
  // A wait of n sampling intervals gets the budget of n ticks for its stack walk. The weight is 2n,
  // as no half of that budget goes to the fixed cost of ticks.
  const __u64 weight = 2 * waits->ns / interval_ns % (1 << 30) + 1;
  struct scratch* s =
      begin_sample(OCS_SERIES_WAIT, waits->ns / weight, waits->cause, OCS_NO_DETAIL);
  if (s) {
    struct ocs_sample* sample = &s->walker.sample;
    const __u64 queued = run_delay_of(task) - waits->delay_before;
    sample->weight = (__u32)weight;
    sample->queued = waits->cause == OCS_WAIT_CPU || queued < NOTICEABLE_QUEUE_NS
                         ? 0
                         : sample->value * (queued < waits->real_ns ? queued : waits->real_ns) /
                               later_of(waits->real_ns, 1);
    __builtin_memcpy(sample->tokens, waits->kernel_frames, sizeof waits->kernel_frames);
    if (waits->kernel_bytes <= sizeof waits->kernel_frames)
      sample->header.size = waits->kernel_bytes / 8;
    // Without `sched_exit_tp`, a preempted thread that does not use rseq has run on before this
    // walk, so the stack that it had during the wait is gone.
    const struct ocs_registers* now = &s->stack_copy.state.registers;
    if (!walks_at_once && (waits->pc != now->pc || waits->sp != now->general[OCS_SP]))
      s->walker.status = OCS_UNREADABLE_STACK;
    finish_sample(s);
    if (s->outcome == LOST)
      __sync_fetch_and_add(&counters.lost_wait_ns, sample->value * sample->weight);
    charge_walk(cpu, sample->header.time, measure_sample(s));
  }
  waits->ns = waits->real_ns = 0;
}

// Ends the current thread's wait if `on_switch` did not see it arrive, as some kernels do not run
// BPF programs for every context switch. The wait's kernel frames are gone by now.
OCS_INLINE void recover_missed_switch(void) {
  struct cpu_waits* cpu = own_cpu_waits();
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 key = (__u32)task->pid;
  if (!cpu || cpu->thread == key) return;
  cpu->thread = key;
  struct thread_waits* waits = bpf_map_lookup_elem(&thread_waits, &key);
  if (!waits || waits->off_since == 0) return;
  end_wait(task, waits, bpf_ktime_get_ns(), cpu);
  waits->off_since = waits->kernel_bytes = 0;
  cpu->has_wait = waits->ns != 0;
}

// `sched_exit_tp` exists from Linux 6.15 on. Older kernels use `sys_exit` and `rseq_update`.
SEC("tp_btf/sched_exit_tp")
int after_switch(__u64* arguments) {
  recover_missed_switch();
  sample_wait();
  return 0;
}

SEC("tp_btf/sys_exit")
int after_system_call(__u64* arguments) {
  sample_wait();
  return 0;
}

SEC("tp_btf/rseq_update")
int after_preemption(__u64* arguments) {
  sample_wait();
  return 0;
}

// One global buffer is enough for the task iterator, as only one userspace thread runs it.
static struct ocs_thread listed = {0};

SEC("iter/task")
int list_threads(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || !task->mm) return 0;
  const __u32 pid = visible_pid(task);
  if (!is_sampled(task, pid)) return 0;
  listed.switches = task->nvcsw + task->nivcsw;
  listed.on_cpu = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
  if (!read_registers_of(task, &listed.state.registers)) return 0;
  fill_header(&listed.state.header, task, pid, OCS_RECORD_REGISTERS);
  const __u32 key = (__u32)task->pid;
  const struct thread_waits* waits = bpf_map_lookup_elem(&thread_waits, &key);
  listed.off_since = waits ? waits->off_since : first_followed(task);
  listed.cause =
      cause_of(waits ? waits->state : BPF_CORE_READ(task, __state), saved_registers_of(task));
  listed.own_tid = own_id(task);
  listed.stack_top = top_of_c_stack(task);
  listed.thread_locals = first_thread_locals(&task->thread, 8 * OCS_THREAD_LOCAL_WORDS);
  __builtin_memcpy(listed.name, task->comm, OCS_NAME_BYTES);
  bpf_get_task_stack(task, listed.kernel_frames, sizeof listed.kernel_frames, 0);
  bpf_seq_write(context->meta->seq, &listed, sizeof listed);
  return 0;
}
