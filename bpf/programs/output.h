// Reports what followed processes write to standard output and error, without coming between.
#pragma once

#include "bpf/programs/processes.h"

enum {
  // Each write adds this to its process's debt, which time pays off. That allows 5,000 a second.
  WRITE_COST_NS = 200 * 1000,
  // A flood begins after a burst of 10,000, and lasts until the process pauses.
  FLOOD_DEBT_NS = 10000 * WRITE_COST_NS,
  FLOOD_PAUSE_NS = 20 * 1000 * 1000,
  MAX_VECTORS = 3,
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct ocs_output);
} outputs SEC(".maps");

OCS_VERIFIED_ONCE int send_output(__u32 descriptor, __u64 text, __u64 size, __u64 flags) {
  const __u32 key = 0;
  struct ocs_output* output = bpf_map_lookup_elem(&outputs, &key);
  if (!output) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  fill_header(&output->header, task, visible_pid(task), OCS_RECORD_OUTPUT);
  output->descriptor = descriptor;
  output->is_cut = size > OCS_OUTPUT_BYTES;
  const __u64 end = text + size;
  if (size > OCS_OUTPUT_BYTES) size = OCS_OUTPUT_BYTES;
  OCS_OPAQUE(size);
  if (size > OCS_OUTPUT_BYTES) return 0;
  output->header.size = (__u16)size;
  const __u32 half = OCS_OUTPUT_BYTES / 2;
  if (bpf_probe_read_user(output->text, (__u32)size, (const void*)text) != 0 ||
      (output->is_cut &&
       bpf_probe_read_user(output->text + half, half, (const void*)(end - half)) != 0) ||
      bpf_ringbuf_output(&ring, output, __builtin_offsetof(struct ocs_output, text) + size,
                         flags) != 0) {
    __sync_fetch_and_add(&counters.dropped_writes, 1);
  }
  return 0;
}

// Returns whether the write is to be reported.
OCS_INLINE bool charge_write(struct ocs_process* process) {
  const __u64 now = bpf_ktime_get_ns();
  const __u64 pause = now - process->last_write;
  process->last_write = now;
  if (process->output_debt < FLOOD_DEBT_NS || pause >= FLOOD_PAUSE_NS) {
    process->output_debt =
        (process->output_debt > pause ? process->output_debt - pause : 0) + WRITE_COST_NS;
    if (process->output_debt < FLOOD_DEBT_NS) return true;
    send_output(0, 0, 0, BPF_RB_NO_WAKEUP);
  }
  __sync_fetch_and_add(&counters.dropped_writes, 1);
  return false;
}

SEC("tp_btf/sys_enter")
int before_system_call(__u64* arguments) {
  const __u64 call = arguments[1];
  if (call != __NR_write && call != __NR_writev) return 0;
  const struct ocs_saved_registers* registers = (const struct ocs_saved_registers*)arguments[0];
  const __u32 descriptor = (__u32)first_argument(registers);
  if (descriptor != 1 && descriptor != 2) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct ocs_process* process = find_process(task, visible_pid(task));
  if (!process) return 0;
  // Userspace must see a process's first line while it still runs, to find Coq's source file.
  const bool is_first = process->last_write == 0;
  if (!charge_write(process)) return 0;
  const __u64 flags = is_first ? BPF_RB_FORCE_WAKEUP : wakeup_flags();
  const __u64 data = second_argument(registers);
  const __u64 size = third_argument(registers);
  if (call == __NR_write) send_output(descriptor, data, size, flags);
  OCS_UNROLLED
  for (__u64 i = 0; i < MAX_VECTORS; i++) {
    if (call == __NR_writev && i < size)
      send_output(descriptor, user_word(data + 16 * i), user_word(data + 16 * i + 8), flags);
  }
  return 0;
}
