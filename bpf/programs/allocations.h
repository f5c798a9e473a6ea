// Tells which watchpoint hits in the minor heap are allocations, and finds which sampled blocks are
// promoted.
#pragma once

#include "bpf/programs/lifetimes.h"

enum { ABSTRACT_TAG = 251, DOUBLE_TAG = 253 };

// Counts a timer tick towards the watchpoint's cost. While any watchpoint is on, `rep movs` and
// `rep stos` run up to 30 times slower, and so do large copies and the kernel's clearing of pages.
OCS_INLINE void count_tick(struct ocs_heap* heap, const struct ocs_saved_registers* registers) {
  __sync_fetch_and_add(&heap->counts.ticks, 1);
  if (is_in_string_instruction(registers)) heap->counts.string_ticks++;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 queued_ns = run_delay_of(task);
  const __u64 switches = task->nvcsw + task->nivcsw;
  if (heap->last_thread == (__u64)task->pid) {
    heap->counts.queued_ns += queued_ns - heap->last_queued_ns;
    heap->counts.switches += switches - heap->last_switches;
  }
  heap->last_thread = (__u64)task->pid;
  heap->last_queued_ns = queued_ns;
  heap->last_switches = switches;
}

OCS_INLINE struct ocs_watch* find_watch(struct ocs_heap* heap, __u64 address) {
  OCS_UNROLLED
  for (int i = 0; i < OCS_WATCHES; i++) {
    if (heap->watches[i].address == address) return &heap->watches[i];
  }
  return 0;
}

// Given the first write to a watched word in a minor cycle, returns how many allocated words it
// stands for, or 0 if it is no allocation. The minor heap fills downwards. OCaml code has young_ptr
// `in_register`, and C code that may allocate uses the copy `saved` in Caml_state.
OCS_INLINE __u64 words_allocated(__u64 address, __u64 in_register, __u64 saved, __u64* start) {
  *start = address < saved ? in_register : saved;
  if (address - *start >= 8 * OCS_MAX_YOUNG_WORDS) return 0;
  if (address < saved) return 1;
  const __u64 header = user_word(saved);
  const __u64 words = words_with_header(header);
  if (header == 0 || words > OCS_MAX_YOUNG_WORDS || address - saved >= 8 * words) return 0;
  // A string or a float array may be filled late or never, so its header counts for all its words.
  const __u8 tag = header & 0xff;
  if (tag >= ABSTRACT_TAG && tag != DOUBLE_TAG) return address == saved ? words : 0;
  return 1;
}

OCS_INLINE void remember_young(struct ocs_heap* heap, __u64 cycle, const struct ocs_sample* sample,
                               __u64 start, __u32 word) {
  if (heap->cycle != cycle) {
    heap->counts.untracked += heap->counts.young;
    heap->counts.young = 0;
    heap->cycle = cycle;
  }
  __u64 index = heap->counts.young;
  OCS_OPAQUE(index);
  if (index >= OCS_MAX_YOUNG_SAMPLES) {
    heap->counts.untracked++;
    return;
  }
  heap->young[index] =
      (struct ocs_young_sample){sample->header.time, start, sample->header.tid, word};
  heap->counts.young = index + 1;
}

// Checks whether one sampled block was promoted. The minor collection gives a promoted block a zero
// header, and a forwarding pointer to its copy.
static long young_block_loop(__u32 round, struct ocs_heap** context) {
  struct ocs_heap* heap = *context;
  __u64 index = heap->next;
  OCS_OPAQUE(index);
  if (index >= heap->counts.young) return 1;
  const struct ocs_young_sample* sample = &heap->young[index % OCS_MAX_YOUNG_SAMPLES];
  if (heap->header == 0) heap->header = sample->start;
  const __u64 header = user_word(heap->header);
  const __u64 copy = header == 0 ? user_word(heap->header + 8) : 0;
  heap->header += 8 * words_with_header(header == 0 ? user_word(copy - 8) : header);
  if (heap->header <= sample->start + 8ULL * sample->word) return 0;
  heap->header = 0;
  heap->next++;
  struct ocs_header promotion = {
      .time = sample->time, .tid = sample->tid, .type = OCS_RECORD_PROMOTION};
  if (copy == 0) return 0;
  if (!send(&promotion, sizeof promotion)) heap->counts.untracked++;
  track_block(heap, sample->time, copy, OCS_MAX_OLD_SAMPLES);
  return 0;
}

// Runs at `caml_final_empty_young`, when every domain has done promoting and this one has not
// allocated again. In OCaml 5 a blocked domain's backup thread may call it, so the heap is also
// looked up by the argument, which is the domain.
SEC("perf_event")
int after_collection(struct trap* trap) {
  const __u64 start = bpf_ktime_get_ns();
  struct ocs_heap* heap = own_heap();
  if (!heap) heap = find_heap(first_argument(&trap->registers));
  if (!heap) return 0;
  if (heap->counts.young != 0 && user_word(heap->minor_words) != heap->cycle) {
    heap->next = heap->header = 0;
    struct ocs_heap* context = heap;
    bpf_loop(OCS_MAX_YOUNG_SAMPLES * OCS_MAX_YOUNG_WORDS, young_block_loop, &context, 0);
    heap->counts.young = 0;
    note_phase(heap);
  }
  count_trap(&heap->counts.minor_traps, start);
  return 0;
}
