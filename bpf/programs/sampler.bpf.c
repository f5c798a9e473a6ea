// The one translation unit of all the BPF programs. The programs in this file take samples on timer
// ticks, and on the watchpoint and breakpoint hits of allocation sampling.
#include "bpf/programs/allocations.h"
#include "bpf/programs/output.h"
#include "bpf/programs/sample.h"
#include "bpf/programs/speed_probe.h"
#include "bpf/programs/ticks.h"
#include "bpf/programs/turns.h"
#include "bpf/programs/unmarshalling.h"
#include "bpf/programs/waits.h"

// The kernel lets only GPL-compatible programs read a process's memory.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum { MAX_KERNEL_FRAMES = 127 };

char kernel_name[128] = {0};

// Symbolises one kernel address into `kernel_name`. Userspace runs the program for each sampled
// address, which is far less work than reading /proc/kallsyms.
SEC("raw_tp")
int name_kernel_address(__u64* arguments) {
  static const char format[] = "%ps";
  __u64 address = arguments[0];
  bpf_snprintf(kernel_name, sizeof kernel_name, format, &address, sizeof address);
  return 0;
}

// Every perf_event program returns 0, so that perf itself records no sample.
SEC("perf_event")
int on_timer(struct ocs_saved_registers* context) {
  if (is_overdue_tick()) return 0;
  struct scratch* s = begin_sample(OCS_SERIES_CPU, 1, 0, OCS_NO_DETAIL);
  if (!s) return 0;
  struct ocs_sample* sample = &s->walker.sample;
  if (in_kernel_mode(context)) {
    const long bytes = bpf_get_stack(context, sample->tokens, 8 * MAX_KERNEL_FRAMES, 0);
    if (bytes > 0) sample->header.size = (__u32)bytes / 8;
  }
  finish_sample(s);
  struct ocs_heap* heap = watch_heaps ? own_heap() : 0;
  if (heap) {
    count_tick(heap, context);
    if (s->outcome == KEPT) track_unmarshalled(heap, sample->header.time);
    note_phase(heap);
  }
  if (s->outcome == LOST) __sync_fetch_and_add(&counters.lost_weight, sample->weight);
  if (shortest_stall_ns != 0 && s->walker.space.poller == OCS_RING_POLLER &&
      s->walker.status == OCS_COMPLETE)
    split_ring_turn(&s->walker);
  if (probes_speed) probe_speed();
  const __u64 ns = measure_sample(s);
  __sync_fetch_and_add(&counters.bpf_ns, ns);
  if (heap) heap->counts.tick_ns += ns;
  return 0;
}

// Takes an allocation sample, and returns it if it was sent, or else null.
OCS_INLINE const struct ocs_sample* sample_allocation(__u64 bytes, __u16 labels, __u32 detail) {
  struct scratch* s = begin_sample(OCS_SERIES_ALLOCATION, bytes, labels, detail);
  if (!s) return 0;
  finish_sample(s);
  if (s->outcome == LOST) __sync_fetch_and_add(&counters.lost_allocations, 1);
  return s->outcome == KEPT ? &s->walker.sample : 0;
}

SEC("perf_event")
int on_minor_write(struct trap* trap) {
  const __u64 time = bpf_ktime_get_ns();
  struct ocs_heap* heap = own_heap();
  if (!heap) return 0;
  const __u64 address = trap->address;
  struct ocs_watch* watch = find_watch(heap, address);
  const __u64 cycle = user_word(heap->minor_words);
  if (watch && watch->used_cycle != cycle) {
    watch->used_cycle = cycle;
    __u64 start = 0;
    const __u64 saved = user_word(heap->young_pointer);
    const __u64 words = words_allocated(address, young_pointer(&trap->registers), saved, &start);
    const __u32 word = (__u32)(address - start) / 8;
    // Only a block that OCaml code has allocated lies below the saved young_ptr.
    const __u32 detail = address < saved ? OCS_FIRST_WORD + word : OCS_NO_DETAIL;
    const struct ocs_sample* sample =
        words == 0 ? 0 : sample_allocation(words * watch->bytes, 0, detail);
    if (sample) remember_young(heap, cycle, sample, start, word);
  }
  count_trap(&heap->counts.minor_traps, time);
  return 0;
}

// Runs at the return of `caml_alloc_shr`, or at its entry if it has several returns. At the entry,
// the first argument is the size without the header, and the block's lifetime cannot be tracked.
SEC("perf_event")
int on_major_allocation(struct trap* trap) {
  const __u64 time = bpf_ktime_get_ns();
  struct ocs_heap* heap = own_heap();
  if (!heap) return 0;
  const __u64 block = heap->major_at_return ? result(&trap->registers) : 0;
  const __u64 words =
      block != 0 ? words_with_header(user_word(block - 8)) : first_argument(&trap->registers) + 1;
  // The runtime raises Out_of_memory for a block of 2^37 words or more, so it is not counted.
  if (words >> 37 == 0) {
    heap->counts.major_bytes += 8 * words;
    const __u64 k = large_block_interval(heap, 8 * words);
    const __u16 labels = k == 1 ? OCS_IN_MAJOR_HEAP | OCS_COUNTED : OCS_IN_MAJOR_HEAP;
    const struct ocs_sample* sample = bpf_get_prandom_u32() % k != 0
                                          ? 0
                                          : sample_allocation(8 * words * k, labels, OCS_NO_DETAIL);
    if (sample && block != 0) track_block(heap, sample->header.time, block, MAX_UNPROMOTED_SAMPLES);
  }
  count_trap(&heap->counts.major_traps, time);
  return 0;
}
