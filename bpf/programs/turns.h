// Times the turns of an event loop, from the end of one poll to the start of the next. A handler
// can call poll or select too, so a system call counts only if the loop's own code has made it.
#pragma once

#include "bpf/programs/waits.h"

enum { MAX_FRAMES_UNDER_POLLER = 16, FINGERPRINT_WORDS = 32 };

const volatile __u64 shortest_stall_ns = 0;
// `samples_blocked_calls` is set unless the recording has all waits anyway.
const volatile __u32 samples_blocked_calls = false;
__u64 turns_from = 0;  // Userspace sets `turns_from` once it has attached the programs.

struct loop {
  __u64 turn_start;  // `turn_start` is 0 during a poll.
  // A poll is recognised without a stack walk if it has the stack pointer of the last one, and the
  // same return address into the loop's code. `return_slot` is 0 until the loop has polled.
  __u64 sp;
  __u64 return_slot;
  __u64 return_address;
  __u64 may_use_ring;  // The loop's last system call was io_uring's, or it has made none.
  // `sample_blocked_call` last saw `blocks_seen` blocks, and last took a sample at `sampled_at`.
  __u64 blocks_seen;
  __u64 sampled_at;
  // The remaining members are as of the turn's last tick, for `split_ring_turn`.
  __u64 fingerprint;
  __u64 last_tick;
  __u64 ticks;
  __u64 blocks;
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct loop);
} loops SEC(".maps");

// Returns the mappings of the task's process, or null unless it is sampled and has an event loop.
OCS_INLINE const struct ocs_space* space_with_loop(struct task_struct* task, __u64* since) {
  const __u32 pid = visible_pid(task);
  const struct ocs_process* process = find_process(task, pid);
  const struct ocs_space* space = process ? current_space(pid, process) : 0;
  if (!space || space->poller == OCS_NO_ROLE) return 0;
  *since = process->since > turns_from ? process->since : turns_from;
  return space;
}

// Sends a sample for the turn that began at `start`, if it is long enough. A `start` from before
// the program was watched means that the thread has not been seen to poll.
OCS_INLINE void send_turn(struct task_struct* task, __u64 start, __u64 end) {
  __u64 since = 0;
  if (end - start < shortest_stall_ns || !space_with_loop(task, &since) ||
      end < since + shortest_stall_ns)
    return;
  const __u64 bytes = __builtin_offsetof(struct ocs_sample, tokens) + 8;
  struct ocs_sample* sample = bpf_ringbuf_reserve(&ring, bytes, 0);
  if (!sample) {
    __sync_fetch_and_add(&counters.lost_turns, 1);
    return;
  }
  __builtin_memset(sample, 0, bytes);
  fill_header(&sample->header, task, visible_pid(task), OCS_RECORD_SAMPLE);
  sample->header.time = end;
  sample->header.size = 1;
  sample->weight = 1;
  sample->status = OCS_COMPLETE;
  sample->series = OCS_SERIES_TURN;
  sample->value = end - (start < since ? since : start);
  sample->labels = start < since ? OCS_START_UNSEEN : 0;
  __builtin_memcpy(sample->name, task->comm, OCS_NAME_BYTES);
  sample->tokens[0] = ocs_token(OCS_TAG_LABEL, OCS_NOT_SAMPLED);
  bpf_ringbuf_submit(sample, BPF_RB_NO_WAKEUP);
}

OCS_INLINE bool is_known_poll(const struct loop* loop,
                              const struct ocs_saved_registers* registers) {
  return loop->sp == stack_pointer(registers) &&
         user_word(loop->return_slot) == loop->return_address;
}

// Unwinds one frame, and stops after the first OCaml frame, whose return slot it leaves in `word`.
static long poller_loop(__u32 index, struct ocs_walker** context) {
  struct ocs_walker* w = *context;
  const __u64 slot = w->registers.general[OCS_SP] - 8;
  w->sample.header.size = 0;
  w->sample.tokens[0] = 0;
  ocs_step(w);
  w->word = slot;
  return stop_if(w->status != OCS_WALKING || ocs_is_sized_frame(w->sample.tokens[0]));
}

// Returns the walker if the innermost OCaml function of the current thread is a poller, or null.
OCS_INLINE const struct ocs_walker* walk_to_poller(struct task_struct* task) {
  __u64 since = 0;
  const struct ocs_space* space = space_with_loop(task, &since);
  struct scratch* s = space ? own_scratch(OCS_SERIES_TURN) : 0;
  if (!s || !space || !read_user_registers(&s->walker.registers)) return 0;
  struct ocs_walker* w = &s->walker;
  w->space = *space;
  w->address_mask = address_mask;
  ocs_walk_begin(w);
  struct ocs_walker* context = w;
  bpf_loop(MAX_FRAMES_UNDER_POLLER, poller_loop, &context, 0);
  const __u64 token = w->sample.tokens[0];
  return ocs_is_sized_frame(token) && ocs_find_role(w, ocs_token_address(token) - 1) >= OCS_POLLER
             ? w
             : 0;
}

OCS_INLINE struct loop* create_loop(struct task_struct* task, __u64 turn_start) {
  struct loop initial = {.turn_start = turn_start, .may_use_ring = true};
  return bpf_task_storage_get(&loops, task, &initial, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

SEC("tp_btf/sys_enter")
int before_poll(__u64* arguments) {
  if (!is_poll((__s64)arguments[1])) return 0;
  const struct ocs_saved_registers* registers = (const struct ocs_saved_registers*)arguments[0];
  struct task_struct* task = bpf_get_current_task_btf();
  struct loop* loop = bpf_task_storage_get(&loops, task, 0, 0);
  if (!loop || !is_known_poll(loop, registers)) {
    const struct ocs_walker* w = walk_to_poller(task);
    loop = w ? create_loop(task, 1) : 0;
    if (!w || !loop) return 0;
    loop->sp = stack_pointer(registers);
    loop->return_slot = w->word;
    loop->return_address = ocs_token_address(w->sample.tokens[0]);
  }
  if (loop->turn_start != 0) send_turn(task, loop->turn_start, bpf_ktime_get_ns());
  loop->turn_start = loop->ticks = 0;
  loop->may_use_ring = arguments[1] == __NR_io_uring_enter;
  return 0;
}

// A turn gets no ticks while it is blocked, so its handler is sampled as the call returns. The
// stack is copied, as a second walker would take the verifier longer than all the programs in this
// file.
OCS_INLINE void sample_blocked_call(struct task_struct* task, struct loop* loop,
                                    const struct ocs_saved_registers* registers) {
  const __u64 now = bpf_ktime_get_ns();
  if (now - later_of(loop->turn_start, loop->sampled_at) < shortest_stall_ns / 2) return;
  loop->sampled_at = now;
  struct scratch* s = begin_sample(OCS_SERIES_TURN, 1,
                                   OCS_WAITED | cause_of(TASK_SLEEPING, registers), OCS_NO_DETAIL);
  if (s) send_sample(s, false);
}

// The start of a poll can be missed: it may precede the recording, and a preemptible kernel skips a
// BPF program that another thread was interrupted in.
SEC("tp_btf/sys_exit")
int after_call(__u64* arguments) {
  const struct ocs_saved_registers* registers = (const struct ocs_saved_registers*)arguments[0];
  struct task_struct* task = bpf_get_current_task_btf();
  struct loop* loop = bpf_task_storage_get(&loops, task, 0, 0);
  const bool is_polling = is_poll(system_call_number(registers));
  __u64 since = 0;
  if (!loop && is_polling && space_with_loop(task, &since)) loop = create_loop(task, 0);
  if (!loop) return 0;
  if (is_polling && (loop->turn_start == 0 || (loop->return_slot == 0 && loop->ticks == 0) ||
                     is_known_poll(loop, registers))) {
    loop->turn_start = bpf_ktime_get_ns();
  } else if (samples_blocked_calls && task->nvcsw != loop->blocks_seen &&
             (loop->return_slot != 0 || loop->ticks != 0)) {
    sample_blocked_call(task, loop, registers);
  }
  loop->blocks_seen = task->nvcsw;
  return 0;
}

// Returns a hash of the dead frames under the scheduler's stack pointer. They have the addresses of
// fresh blocks, so it changes whenever the scheduler runs, and not while a fiber does.
OCS_INLINE __u64 fingerprint_scheduler(struct ocs_walker* w) {
  __u64 hash = w->sample.header.time;
  if (w->outermost_fiber_sp != 0 &&
      read_words(w->page, FINGERPRINT_WORDS, w->outermost_fiber_sp - 8 * FINGERPRINT_WORDS)) {
    hash = 0;
    OCS_UNROLLED
    for (int i = 0; i < FINGERPRINT_WORDS; i++) hash = hash * 0x100000001b3 ^ w->page[i];
  }
  return hash;
}

// While fibers are ready, Eio polls io_uring with no system call. So a tick ends the turn if the
// scheduler has run since the last one, and a long turn is then one fiber's run.
OCS_VERIFIED_ONCE int split_ring_turn(struct ocs_walker* w) {
  if (!w) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct loop* loop =
      w->outermost_fiber_sp == 0 ? bpf_task_storage_get(&loops, task, 0, 0) : create_loop(task, 1);
  if (!loop || !loop->may_use_ring || loop->turn_start == 0) return 0;
  const __u64 now = w->sample.header.time;
  const __u64 fingerprint = fingerprint_scheduler(w);
  if (loop->ticks != 0 && fingerprint != loop->fingerprint) {
    // A thread gets no ticks while it is blocked, so such a turn has lasted about until this one.
    const bool has_blocked = task->nvcsw != loop->blocks;
    if (has_blocked || loop->ticks > 1)
      send_turn(task, loop->turn_start, has_blocked ? now : loop->last_tick);
    loop->turn_start = now;
    loop->ticks = 0;
  }
  loop->fingerprint = fingerprint;
  loop->last_tick = now;
  loop->blocks = task->nvcsw;
  loop->ticks++;
  return 0;
}

// A loop that is stuck for good never polls again, so its turn ends with the thread or the
// recording.
OCS_INLINE void end_last_turn(struct task_struct* task) {
  const struct loop* loop = bpf_task_storage_get(&loops, task, 0, 0);
  const __u64 start = loop && (loop->return_slot != 0 || loop->ticks != 0) ? loop->turn_start : 1;
  if (start != 0) send_turn(task, start, bpf_ktime_get_ns());
}

SEC("tp_btf/sched_process_exit")
int on_loop_exit(__u64* arguments) {
  end_last_turn(bpf_get_current_task_btf());
  return 0;
}

SEC("iter/task")
int end_turns(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (task && task->mm) end_last_turn(task);
  return 0;
}
