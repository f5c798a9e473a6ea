// Reports what profiled processes write to standard output and error, by tracing their system calls
// and not by redirecting them.
#pragma once

#include "bpf/programs/processes.h"

enum {
  // Output records are limited by a leaky bucket for each process. A write adds WRITE_COST_NS to
  // its level, which drains in real time, so 5,000 writes a second are allowed.
  WRITE_COST_NS = 200 * 1000,
  // A flood, whose writes are only counted, begins after a burst of 10,000 writes, and lasts until
  // the process pauses for FLOOD_PAUSE_NS.
  FLOOD_LEVEL_NS = 10000 * WRITE_COST_NS,
  FLOOD_PAUSE_NS = 20 * 1000 * 1000,
  MAX_VECTORS = 3,
  HALF_OUTPUT_BYTES = OCS_OUTPUT_BYTES / 2,
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct ocs_output);
} outputs SEC(".maps");

// `held_writes` keeps the latest write of each process that is over the output rate limit. The last
// such write is sent after all, as its line labels the time that follows.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, SIZED_BY_SOURCE);
  __type(key, __u32);
  __type(value, struct ocs_output);
} held_writes SEC(".maps");

OCS_INLINE struct ocs_output* own_output(void) {
  const __u32 key = 0;
  return bpf_map_lookup_elem(&outputs, &key);
}

// Fills `output` with the text of the current thread's write, and returns whether it was readable.
OCS_VERIFIED_ONCE int read_output(struct ocs_output* output, __u32 descriptor, __u64 text,
                                  __u64 size) {
  if (!output) return false;
  struct task_struct* task = bpf_get_current_task_btf();
  fill_header(&output->header, task, visible_pid(task), OCS_RECORD_OUTPUT);
  output->descriptor = descriptor;
  output->is_cut = size > OCS_OUTPUT_BYTES;
  output->was_held = false;
  const __u64 last_half = text + size - HALF_OUTPUT_BYTES;
  if (size > OCS_OUTPUT_BYTES) size = OCS_OUTPUT_BYTES;
  OCS_OPAQUE(size);
  if (size > OCS_OUTPUT_BYTES ||
      bpf_probe_read_user(output->text, (__u32)size, (const void*)text) != 0 ||
      (output->is_cut && bpf_probe_read_user(output->text + HALF_OUTPUT_BYTES, HALF_OUTPUT_BYTES,
                                             (const void*)last_half) != 0)) {
    return false;
  }
  output->header.size = (__u16)size;
  return true;
}

OCS_INLINE bool send_record_of(struct ocs_output* output, __u64 flags) {
  __u64 size = output->header.size;
  OCS_OPAQUE(size);
  return size <= OCS_OUTPUT_BYTES &&
         bpf_ringbuf_output(&ring, output, __builtin_offsetof(struct ocs_output, text) + size,
                            flags) == 0;
}

OCS_VERIFIED_ONCE int send_output(__u32 descriptor, __u64 text, __u64 size, __u64 flags) {
  struct ocs_output* output = own_output();
  if (!output || !read_output(output, descriptor, text, size) || !send_record_of(output, flags))
    __sync_fetch_and_add(&counters.dropped_writes, 1);
  return 0;
}

// Keeps a write that is over the rate limit in `held_writes`. The text replaces the process's
// previous write, or is appended if that did not end its line.
OCS_VERIFIED_ONCE int hold_output(__u32 pid, __u32 descriptor, __u64 text, __u64 size) {
  struct ocs_output* held = bpf_map_lookup_elem(&held_writes, &pid);
  struct ocs_output* fresh = held ? 0 : own_output();
  if (fresh) {
    fresh->header.size = 0;
    bpf_map_update_elem(&held_writes, &pid, fresh, BPF_NOEXIST);
    held = bpf_map_lookup_elem(&held_writes, &pid);
  }
  if (!held) return 0;
  __u64 last = (__u64)held->header.size - 1;
  OCS_OPAQUE(last);
  OCS_OPAQUE(size);
  if (last < HALF_OUTPUT_BYTES && size <= HALF_OUTPUT_BYTES && held->text[last] != '\n' &&
      held->descriptor == descriptor) {
    if (bpf_probe_read_user(held->text + last + 1, (__u32)size, (const void*)text) == 0)
      held->header.size += size;
  } else if (read_output(held, descriptor, text, size)) {
    held->was_held = true;
  }
  return 0;
}

OCS_INLINE void send_held_write(__u32 pid, const struct ocs_process* process) {
  struct ocs_output* held = bpf_map_lookup_elem(&held_writes, &pid);
  if (!held) return;
  // A held write from before the last fork or exec came from an earlier program with this pid.
  if (held->header.time >= process->since) send_record_of(held, BPF_RB_NO_WAKEUP);
  bpf_map_delete_elem(&held_writes, &pid);
}

// Adds one write to the process's leaky bucket, and returns whether it is within the rate limit.
OCS_INLINE bool charge_write(struct ocs_process* process) {
  const __u64 now = bpf_ktime_get_ns();
  const __u64 pause = now - process->last_write;
  process->last_write = now;
  if (process->output_level < FLOOD_LEVEL_NS || pause >= FLOOD_PAUSE_NS) {
    process->output_level =
        (process->output_level > pause ? process->output_level - pause : 0) + WRITE_COST_NS;
    if (process->output_level < FLOOD_LEVEL_NS) return true;
    send_output(0, 0, 0, BPF_RB_NO_WAKEUP);
  }
  __sync_fetch_and_add(&counters.dropped_writes, 1);
  return false;
}

struct write {
  __u32 pid;
  __u32 descriptor;
  __u64 flags;
  bool is_reported;
};

OCS_INLINE void take_text(const struct write* write, __u64 text, __u64 size) {
  if (write->is_reported) {
    send_output(write->descriptor, text, size, write->flags);
  } else {
    hold_output(write->pid, write->descriptor, text, size);
  }
}

SEC("tp_btf/sys_enter")
int before_system_call(__u64* arguments) {
  const __u64 call = arguments[1];
  if (call != __NR_write && call != __NR_writev) return 0;
  const struct ocs_saved_registers* registers = (const struct ocs_saved_registers*)arguments[0];
  const __u32 descriptor = (__u32)first_argument(registers);
  if (descriptor != 1 && descriptor != 2) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = visible_pid(task);
  struct ocs_process* process = find_process(task, pid);
  if (!process) return 0;
  // A process's first write wakes userspace, which must look for Coq's source file while the
  // process still runs.
  const __u64 flags = process->last_write == 0 ? BPF_RB_FORCE_WAKEUP : wakeup_flags();
  const bool is_reported = charge_write(process);
  if (is_reported) send_held_write(pid, process);
  const __u64 data = second_argument(registers);
  const __u64 size = third_argument(registers);
  const struct write write = {pid, descriptor, flags, is_reported};
  if (call == __NR_write) take_text(&write, data, size);
  OCS_UNROLLED
  for (__u64 i = 0; i < MAX_VECTORS; i++) {
    if (call == __NR_writev && i < size)
      take_text(&write, user_word(data + 16 * i), user_word(data + 16 * i + 8));
  }
  return 0;
}
