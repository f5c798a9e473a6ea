// The programs that take a sample: on a timer's tick, and on the breakpoints of allocation.
#include "bpf/programs/allocations.h"
#include "bpf/programs/thinning.h"
#include "bpf/walker/walker.h"

// The kernel lets only GPL-compatible programs read a process's memory.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
  MAX_KERNEL_FRAMES = 127,
  WARMED_FRAMES = 128,
  THREAD_STACK_BYTES = 8 << 20,
  // Copies wait in userspace until their tables are built, so they have a budget in bytes.
  SNAPSHOT_BYTES_PER_TICK = 64 << 10,
};

enum outcome { KEPT, THINNED, LOST };

struct scratch {
  __u64 paid_bytes;  // The sample's weight is enough to walk this many bytes of stack.
  __u32 outcome;
  __u32 kernel_frames;
  __u32 chunks_sent;
  struct thinner thinner;
  struct stack_copy stack_copy;
  struct ocs_walker walker;
};

// This has an entry for each CPU, as a per-CPU map's values cannot be this large.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct scratch);
} scratches SEC(".maps");

OCS_INLINE bool ocs_read(struct ocs_walker* w, void* to, __u32 size, __u64 address) {
  return bpf_probe_read_user(to, size, (const void*)address) == 0;
}

OCS_INLINE const __u32* ocs_pool(struct ocs_walker* w) {
  const __u32 key = 0;
  return bpf_map_lookup_elem(&pool, &key);
}

OCS_INLINE void send_tokens(struct scratch* s, enum ocs_record_type type) {
  struct ocs_sample* sample = &s->walker.sample;
  __u64 count = sample->header.size;
  OCS_OPAQUE(count);
  sample->header.type = type;
  if (count > OCS_CHUNK_TOKENS ||
      !send(sample, __builtin_offsetof(struct ocs_sample, tokens) + 8 * count)) {
    s->outcome = LOST;
  }
  sample->header.size = 0;
  s->chunks_sent++;
}

// Estimates how many bytes of stack the whole walk will copy.
OCS_INLINE __u64 estimate_bytes(struct scratch* s) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 sp = s->walker.registers.general[OCS_SP];
  const __u64 top = top_of_c_stack(task);
  // Looking for fibers takes microseconds. Those of other threads lie among the threads' own
  // stacks.
  const bool on_c_stack =
      is_between(sp, sp, top) && (task->pid == task->tgid || top - sp <= THREAD_STACK_BYTES);
  if (on_c_stack) return s->walker.bytes_copied + (top - sp);
  measure_stacks(&s->stack_copy);
  return s->stack_copy.bytes;
}

// Thins a sample whose walk has copied more than its weight allows. If the first estimate of the
// stack's size proves too low, each further one doubles it.
OCS_VERIFIED_ONCE int pay_for_more(struct scratch* s) {
  if (!s) return 0;
  const __u64 copied = s->walker.bytes_copied;
  __u64 bytes = s->paid_bytes == PROBE_BYTES ? estimate_bytes(s) : 0;
  if (bytes < copied) bytes = 2 * copied;
  s->paid_bytes = bytes + bytes / 4 + OCS_PAGE_SIZE;
  if (bytes <= FREE_BYTES) return 0;
  __u32* weight = &s->walker.sample.weight;
  const __u64 k = budgets_needed(bytes, walkable_bytes_per_tick(&s->thinner), *weight);
  if (!keep_one_in(&s->thinner, k, weight)) s->outcome = THINNED;
  return 0;
}

static long walk_loop(__u32 index, struct scratch** context) {
  struct scratch* s = *context;
  struct ocs_walker* w = &s->walker;
  ocs_walk_round(w);
  if (w->status != OCS_WALKING) return 1;
  if (w->bytes_copied > s->paid_bytes) pay_for_more(s);
  if (s->outcome == KEPT && ocs_chunk_is_full(w)) send_tokens(s, OCS_RECORD_TOKENS);
  return s->outcome != KEPT;
}

// Between ticks the program pushes the step cache out of the processor's, and each frame would wait
// for its own miss. Most frames are those of the last sample, whose misses can all overlap.
OCS_VERIFIED_ONCE int warm_step_cache(struct ocs_walker* w) {
  if (!w) return 0;
  for (int i = 0; i < WARMED_FRAMES; i++)
    (void)*(volatile __u32*)&ocs_cache_slot(w, w->sample.tokens[i])->step;
  return 0;
}

OCS_INLINE void walk(struct scratch* s) {
  warm_step_cache(&s->walker);
  s->walker.registers = s->stack_copy.snapshot.registers;
  s->paid_bytes = PROBE_BYTES;
  ocs_walk_begin(&s->walker);
  struct scratch* context = s;
  bpf_loop(2 * OCS_MAX_DEPTH, walk_loop, &context, 0);
}

// Leaves the walk to userspace, which will have the tables later. It starts again from the leaf.
OCS_VERIFIED_ONCE int defer_walk(struct scratch* s) {
  if (!s) return 0;
  struct ocs_sample* sample = &s->walker.sample;
  sample->header.size = s->chunks_sent == 0 ? s->kernel_frames : 0;
  s->stack_copy.snapshot.header = sample->header;
  measure_stacks(&s->stack_copy);
  const __u64 k = budgets_needed(s->stack_copy.bytes, SNAPSHOT_BYTES_PER_TICK, sample->weight);
  if (!keep_one_in(&s->thinner, k, &sample->weight)) {
    s->outcome = THINNED;
  } else if (!send_snapshot(&s->stack_copy, OCS_RECORD_REGISTERS, ring_bytes / 2)) {
    s->outcome = LOST;
  }
  return 0;
}

OCS_INLINE void take_sample(struct saved_registers* context, struct scratch* s,
                            struct task_struct* task, struct ocs_process* process,
                            const struct ocs_space* space) {
  struct ocs_walker* w = &s->walker;
  __builtin_memcpy(w->sample.name, task->comm, OCS_NAME_BYTES);
  w->sample.weight = 1;
  w->bytes_copied = 0;
  s->outcome = KEPT;
  s->chunks_sent = 0;
  prepare_thinner(&s->thinner);
  if (w->sample.series == OCS_SERIES_CPU && in_kernel_mode(context)) {
    const long bytes = bpf_get_stack(context, w->sample.tokens, 8 * MAX_KERNEL_FRAMES, 0);
    if (bytes > 0) w->sample.header.size = (__u32)bytes / 8;
  }
  s->kernel_frames = w->sample.header.size;

  const __u64 memory = (__u64)task->mm;
  if (process->memory == 0) process->memory = memory;
  if (memory == 0 || memory != process->memory || s->stack_copy.snapshot.registers.pc == 0) {
    w->status = OCS_NO_USER_STACK;
  } else if (!space) {
    w->status = OCS_TABLE_PENDING;
  } else {
    w->space = *space;
    walk(s);
  }
  if (w->status == OCS_UNKNOWN_CODE || w->status == OCS_TABLE_PENDING) defer_walk(s);

  w->sample.as_of = w->space.as_of;
  w->sample.status = w->status;
  if (s->outcome == KEPT) send_tokens(s, OCS_RECORD_SAMPLE);
}

// Samples the current thread if its process is followed. Returns null if it is not.
OCS_INLINE struct scratch* sample_if_followed(struct saved_registers* context, __u16 series,
                                              __u64 value, __u16 labels, __u32 detail) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = visible_pid(task);
  struct ocs_process* process = find_process(pid);
  if (!process) return 0;
  const __u32 cpu = bpf_get_smp_processor_id();
  struct scratch* s = bpf_map_lookup_elem(&scratches, &cpu);
  if (!s) return 0;
  struct ocs_sample* sample = &s->walker.sample;
  fill_header(&sample->header, task, pid, OCS_RECORD_SAMPLE);
  const struct ocs_space* space = current_space(pid, process);
  if (space && space->ignored) return 0;
  struct ocs_registers* registers = &s->stack_copy.snapshot.registers;
  if (!read_user_registers(registers)) {
    __sync_fetch_and_add(&counters.skipped_32_bit, 1);
    return 0;
  }
  sample->domain_state = registers->general[OCS_DOMAIN_STATE];
  sample->young_pointer = registers->general[OCS_YOUNG_POINTER];
  sample->value = value;
  sample->series = series;
  sample->labels = labels;
  sample->detail = detail;
  if (series == OCS_SERIES_CPU && space && space->gc_phase != 0 &&
      ocs_read(&s->walker, &sample->detail, sizeof sample->detail, space->gc_phase)) {
    sample->detail = OCS_FIRST_GC_PHASE + sample->detail % (OCS_DETAILS - OCS_FIRST_GC_PHASE);
  }
  take_sample(context, s, task, process, space);
  if (s->outcome == LOST && series == OCS_SERIES_ALLOCATION)
    __sync_fetch_and_add(&counters.lost_allocations, 1);
  return s;
}

// Each program returns 0, so that perf itself records nothing.
SEC("perf_event")
int on_timer(struct saved_registers* context) {
  struct scratch* s = sample_if_followed(context, OCS_SERIES_CPU, 1, 0, OCS_NO_DETAIL);
  if (!s) return 0;
  if (watch_heaps) count_tick(context);
  const struct ocs_walker* w = &s->walker;
  if (s->outcome == LOST) __sync_fetch_and_add(&counters.lost_weight, w->sample.weight);
  const __u64 ns = bpf_ktime_get_ns() - w->sample.header.time;
  __sync_fetch_and_add(&counters.bpf_ns, ns);
  if (w->status == OCS_COMPLETE || w->status == OCS_TOO_DEEP) {
    if (w->bytes_copied > FREE_BYTES) learn_cost(&s->thinner, w->bytes_copied, ns);
  }
  return 0;
}

SEC("perf_event")
int on_minor_write(struct trap* trap) {
  const __u64 time = bpf_ktime_get_ns();
  struct ocs_heap* heap = own_heap();
  if (!heap) return 0;
  const __u64 address = trap->address;
  struct ocs_watch* watch = find_watch(heap, address);
  const __u64 pass = user_word(heap->minor_words);
  if (watch && watch->used_pass != pass) {
    watch->used_pass = pass;
    __u64 start = 0;
    const __u64 words = words_allocated(address, young_pointer(&trap->registers),
                                        user_word(heap->young_pointer), &start);
    const struct scratch* s =
        words == 0
            ? 0
            : sample_if_followed(&trap->registers, OCS_SERIES_ALLOCATION, words * watch->bytes, 0,
                                 OCS_FIRST_WORD + (__u32)(address - start) / 8);
    if (s && s->outcome == KEPT) remember_young(heap, pass, &s->walker.sample, start);
  }
  count_trap(&heap->minor_traps, time);
  return 0;
}

// This runs at the return of caml_alloc_shr. If that has several, it runs at its entry, where the
// first argument is the block's size without its header, and the block cannot be followed.
SEC("perf_event")
int on_major_allocation(struct trap* trap) {
  const __u64 time = bpf_ktime_get_ns();
  struct ocs_heap* heap = own_heap();
  if (!heap) return 0;
  const __u64 block = heap->major_at_return ? result(&trap->registers) : 0;
  const __u64 words =
      block != 0 ? words_with_header(user_word(block - 8)) : first_argument(&trap->registers) + 1;
  // The runtime raises Out_of_memory for a larger size.
  if (words >> 37 == 0) {
    heap->major_bytes += 8 * words;
    const struct scratch* s = sample_if_followed(&trap->registers, OCS_SERIES_ALLOCATION, 8 * words,
                                                 OCS_IN_MAJOR_HEAP, OCS_NO_DETAIL);
    check_for_compaction(&heap->old);
    // A promoted sample stands for many more bytes, so some room is kept for those.
    if (s && s->outcome == KEPT && block != 0)
      follow_block(&heap->old, s->walker.sample.header.time, block, OCS_MAX_OLD_SAMPLES * 3 / 4);
  }
  count_trap(&heap->major_traps, time);
  return 0;
}
