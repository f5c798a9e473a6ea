// Takes one sample of the current thread, of any kind: walks the stack within the overhead budget,
// or copies it for deferred unwinding, and sends the result.
#pragma once

#include "bpf/programs/processes.h"
#include "bpf/programs/subsampling.h"
#include "bpf/walker/walker.h"

enum {
  WARMED_FRAMES = 128,
  // A chain of up to FREE_LINKS, or about half as many awaiters, is always read.
  FREE_LINKS = 64,
  LINKS_PER_CHARGE = 16,
  CHAIN_BURST_TICKS = 100,
  THREAD_STACK_BYTES = 8 << 20,
  // Stack copies wait in userspace until their unwind tables exist, so they have a budget in bytes.
  COPIED_BYTES_PER_TICK = 64 << 10,
};

const volatile __u64 address_mask = 0;
const volatile __u32 scratches_per_cpu = 1;

enum outcome { KEPT, SKIPPED, LOST };

struct scratch {
  // The walk may copy `budget_bytes` of stack before the sample is subsampled (again).
  __u64 budget_bytes;
  __u32 outcome;
  __u32 kernel_frames;
  __u32 chunks_sent;
  // Chains of promises share a leaky bucket. Those read so far are paid for by `chains_paid_at`.
  __u64 chains_paid_at;
  __u64 chain_charged_at;
  struct subsampler subsampler;
  struct stack_copy stack_copy;
  struct ocs_walker walker;
};

// `scratches` is a plain array indexed by CPU, as a per-CPU map's values cannot be this large. The
// walks for ticks, polls and waits can interrupt each other, so each kind that is on has an entry.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, __u32);
  __type(value, struct scratch);
} scratches SEC(".maps");

OCS_INLINE struct scratch* own_scratch(__u16 series) {
  const __u32 entry = series == OCS_SERIES_WAIT ? scratches_per_cpu - 1 : series == OCS_SERIES_TURN;
  const __u32 index = bpf_get_smp_processor_id() * scratches_per_cpu + entry;
  return bpf_map_lookup_elem(&scratches, &index);
}

OCS_INLINE bool ocs_read(struct ocs_walker* w, void* to, __u32 size, __u64 address) {
  return bpf_probe_read_user(to, size, (const void*)address) == 0;
}

OCS_INLINE const __u32* ocs_find_line(struct ocs_walker* w, __u64 index) {
  __u32 key = (__u32)(index / OCS_SEGMENT_WORDS);
  void* segment = bpf_map_lookup_elem(&pool, &key);
  if (!segment) return 0;
  key = 0;
  const __u32* words = bpf_map_lookup_elem(segment, &key);
  OCS_OPAQUE(index);
  return words ? words + (index & (OCS_SEGMENT_WORDS - OCS_LINE_WORDS)) : 0;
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
  // Looking for fibers takes microseconds, so skip it if sp is on the C stack. Fibers can lie among
  // the stacks of threads other than the main one, so there sp must also be near the top.
  const bool on_c_stack =
      is_on_c_stack(task, sp) && (task->pid == task->tgid || top - sp <= THREAD_STACK_BYTES);
  if (on_c_stack) return s->walker.bytes_copied + (top - sp);
  measure_stacks(&s->stack_copy);
  return s->stack_copy.bytes;
}

// Subsamples a sample whose walk has copied more of the stack than its weight allows. If the first
// estimate of the stack's size proves too low, each further one doubles it.
OCS_VERIFIED_ONCE int extend_budget(struct scratch* s) {
  if (!s) return 0;
  const __u64 copied = s->walker.bytes_copied;
  __u64 bytes = s->budget_bytes == INITIAL_BUDGET_BYTES ? estimate_bytes(s) : 0;
  if (bytes < copied) bytes = 2 * copied;
  s->budget_bytes = bytes + bytes / 4 + OCS_PAGE_SIZE;
  if (bytes <= FREE_BYTES) return 0;
  __u32* weight = &s->walker.sample.weight;
  const __u64 k = budgets_needed(bytes, walkable_bytes_per_tick(&s->subsampler), *weight);
  if (!keep_one_in(&s->subsampler, k, weight)) s->outcome = SKIPPED;
  return 0;
}

// Cuts a long chain once chains have used up their three quarters of the budget. Subsampling would
// keep such chains whole, but leave a loop that lengthens its chain for ever with hardly a sample.
OCS_VERIFIED_ONCE int charge_chain(struct scratch* s) {
  if (!s) return 0;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 oldest_credit = now - CHAIN_BURST_TICKS * interval_ns;
  if (s->walker.chain.links != 0) {
    s->chains_paid_at += (now - s->chain_charged_at) * interval_ns * 4 / (3 * budget_ns);
  } else if (s->chains_paid_at < oldest_credit) {
    s->chains_paid_at = oldest_credit;
  } else if (s->chains_paid_at > now) {
    s->chains_paid_at = now;
  }
  s->chain_charged_at = now;
  if (s->walker.chain.links >= FREE_LINKS && s->chains_paid_at > now)
    ocs_cut_chain(&s->walker, OCS_CHAIN_TOO_LONG);
  return 0;
}

static long walk_loop(__u32 index, struct scratch** context) {
  struct scratch* s = *context;
  struct ocs_walker* w = &s->walker;
  ocs_walk_round(w);
  if (w->status != OCS_WALKING) return 1;
  if (w->bytes_copied > s->budget_bytes) extend_budget(s);
  if (ocs_is_in_chain(w) && w->chain.links % LINKS_PER_CHARGE == 0) charge_chain(s);
  if (s->outcome == KEPT && ocs_chunk_is_full(w)) send_tokens(s, OCS_RECORD_TOKENS);
  return s->outcome != KEPT;
}

// Prefetches the walker's cache entries for the previous sample's frames, most of which recur. The
// program evicts them from the CPU's cache between ticks, and this way the misses overlap.
OCS_VERIFIED_ONCE int warm_step_cache(struct ocs_walker* w) {
  if (!w) return 0;
  for (int i = 0; i < WARMED_FRAMES; i++)
    (void)*(volatile __u32*)&ocs_cache_slot(w, w->sample.tokens[i])->step;
  return 0;
}

OCS_INLINE void walk(struct scratch* s) {
  warm_step_cache(&s->walker);
  s->walker.registers = s->stack_copy.state.registers;
  s->walker.address_mask = address_mask;
  s->budget_bytes = INITIAL_BUDGET_BYTES;
  ocs_walk_begin(&s->walker);
  struct scratch* context = s;
  bpf_loop(2 * OCS_MAX_DEPTH, walk_loop, &context, 0);
}

// Sends a stack copy for deferred unwinding, which restarts from the innermost frame once userspace
// has the unwind tables.
OCS_VERIFIED_ONCE int defer_walk(struct scratch* s) {
  if (!s) return 0;
  struct ocs_sample* sample = &s->walker.sample;
  sample->header.size = s->chunks_sent == 0 ? s->kernel_frames : 0;
  s->stack_copy.state.header = sample->header;
  measure_stacks(&s->stack_copy);
  const __u64 k = budgets_needed(s->stack_copy.bytes, COPIED_BYTES_PER_TICK, sample->weight);
  if (!keep_one_in(&s->subsampler, k, &sample->weight)) {
    s->outcome = SKIPPED;
  } else if (!send_stack_copy(&s->stack_copy, OCS_RECORD_REGISTERS, ring_bytes / 2)) {
    s->outcome = LOST;
  }
  return 0;
}

// Starts a sample of the current thread, with no frames yet. Returns null if its process is not
// sampled.
OCS_INLINE struct scratch* begin_sample(__u16 series, __u64 value, __u16 labels, __u32 detail) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 pid = visible_pid(task);
  struct ocs_process* process = find_process(task, pid);
  if (!process) return 0;
  struct scratch* s = own_scratch(series);
  if (!s) return 0;
  struct ocs_walker* w = &s->walker;
  struct ocs_sample* sample = &w->sample;
  fill_header(&sample->header, task, pid, OCS_RECORD_SAMPLE);
  const struct ocs_space* space = current_space(pid, process);
  if (space && space->ignored) return 0;
  if (series == OCS_SERIES_CPU) __sync_fetch_and_add(&process->ticks, 1);
  struct ocs_registers* registers = &s->stack_copy.state.registers;
  if (!read_user_registers(registers)) {
    if (series == OCS_SERIES_CPU) __sync_fetch_and_add(&counters.skipped_32_bit, 1);
    return 0;
  }
  sample->domain_state = registers->general[OCS_DOMAIN_STATE];
  sample->young_pointer = registers->general[OCS_YOUNG_POINTER];
  sample->value = value;
  sample->series = series;
  sample->labels = labels;
  sample->detail = detail;
  sample->weight = 1;
  __builtin_memcpy(sample->name, task->comm, OCS_NAME_BYTES);
  if (series == OCS_SERIES_CPU && space && space->gc_phase != 0 &&
      ocs_read(w, &sample->detail, sizeof sample->detail, space->gc_phase)) {
    sample->detail = OCS_FIRST_GC_PHASE + sample->detail % (OCS_DETAILS - OCS_FIRST_GC_PHASE);
  }

  const __u64 memory = (__u64)task->mm;
  if (process->memory == 0) process->memory = memory;
  if (memory == 0 || memory != process->memory || registers->pc == 0) {
    w->status = OCS_NO_USER_STACK;
  } else if (!space) {
    w->status = OCS_TABLE_PENDING;
  } else {
    w->status = OCS_WALKING;
    w->space = *space;
  }
  return s;
}

// Adds the user frames to the sample's kernel frames, if it has any, and sends the sample. Without
// `may_walk`, the stack is copied, and the program has no walker for the verifier to check.
OCS_INLINE void send_sample(struct scratch* s, bool may_walk) {
  struct ocs_walker* w = &s->walker;
  w->bytes_copied = 0;
  s->outcome = KEPT;
  s->chunks_sent = 0;
  s->kernel_frames = w->sample.header.size;
  prepare_subsampler(&s->subsampler);
  if (w->status == OCS_WALKING && may_walk) walk(s);
  if (w->status == OCS_WALKING && !may_walk) w->status = OCS_TABLE_PENDING;
  if (w->status == OCS_UNKNOWN_CODE || w->status == OCS_TABLE_PENDING) defer_walk(s);
  w->sample.as_of = w->space.as_of;
  w->sample.status = w->status;
  if (s->outcome == KEPT) send_tokens(s, OCS_RECORD_SAMPLE);
}

OCS_INLINE void finish_sample(struct scratch* s) { send_sample(s, true); }

// Returns the nanoseconds spent on the sample, and updates the estimated cost of deep walks.
OCS_INLINE __u64 measure_sample(struct scratch* s) {
  const struct ocs_walker* w = &s->walker;
  const __u64 ns = bpf_ktime_get_ns() - w->sample.header.time;
  if ((w->status == OCS_COMPLETE || w->status == OCS_TOO_DEEP) && w->bytes_copied > FREE_BYTES &&
      w->chain.links == 0)
    learn_cost(&s->subsampler, w->bytes_copied, ns);
  return ns;
}
