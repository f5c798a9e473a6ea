// Does the least that any sampler must on a tick: reads the clock twice, copies the stack, and
// sends a record.
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
// libbpf's helper declarations need the kernel's types to be included first.
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 totals[2] = {0};  // `totals` has the number of ticks, and the nanoseconds spent in them.
__u8 copy[BYTES + 1];

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 4 << 20);
} ring SEC(".maps");

SEC("perf_event")
int on_timer(struct bpf_perf_event_data* context) {
  const __u64 start = bpf_ktime_get_ns();
  if (BYTES != 0) {
    bpf_probe_read_user(copy, BYTES, (const void*)context->regs.rsp);
    bpf_ringbuf_output(&ring, copy, BYTES / 4, BPF_RB_NO_WAKEUP);
  }
  totals[0]++;
  totals[1] += bpf_ktime_get_ns() - start;
  return 0;
}
