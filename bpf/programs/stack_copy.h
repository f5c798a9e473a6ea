// Finds a thread's stacks without any unwind table, to measure them or to copy them to userspace.
//
// An OCaml 5 thread has a C stack and a chain of fibers, which are recognised heuristically. A
// wrong guess can make a stack incomplete but not wrong, as the walker reads only the addresses
// that the unwind tables give it.
#pragma once

#include "bpf/abi/ocaml5.h"
#include "bpf/programs/maps.h"

enum {
  MAX_STACK_BYTES = 1 << 30,
  UNKNOWN_STACK_BYTES = 64 << 10,
  LARGEST_PAGE_BYTES = 64 << 10,
  // A noalloc call leaves a fiber's saved stack pointer stale, so a small fiber is copied whole.
  SMALL_FIBER_BYTES = 64 << 10,
  MAX_FIBERS = 256,
  PAGE_WORDS = OCS_PAGE_SIZE / 8,
  // The search of a C stack for its fiber must get past the 64 KiB buffers in the frames of the
  // runtime's I/O functions.
  LINK_SEARCH_BYTES = 96 << 10,
};

struct stack_copy {
  struct ocs_thread_state state;  // The caller of `measure_stacks` fills in `state`.
  __u64 c_stack_low;
  __u64 c_stack_high;
  // `other_stack` is the low end of a stack that the OCaml runtime does not know, if the thread is
  // on one, as in `posix_spawn` or a signal handler. Otherwise it is 0.
  __u64 other_stack;
  __u64 domain_state;
  __u64 first_fiber;
  __u64 bytes;

  __u64 pages_left;  // `pages_left` is 0 while the stacks are measured and not copied.
  __u64 ring_was_full;
  __u64 fiber;
  __u64 page;
  __u64 words[PAGE_WORDS + 1];  // `words` buffers the memory that is searched for a fiber.
};

// A callback of `bpf_loop` must return 0 or 1. `stop_if` forces an explicit test, which Clang 19
// would drop for a global function's result though the verifier needs it.
OCS_INLINE long stop_if(long condition) {
  OCS_OPAQUE(condition);
  return condition != 0;
}

OCS_INLINE __u64 user_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof word, (const void*)address);
  return word;
}

OCS_INLINE bool read_words(__u64* words, __u32 count, __u64 address) {
  // A read that faults costs a microsecond, so skip what is plainly no pointer.
  if (address % 8 != 0 || address < (1 << 16) || address >> OCS_ADDRESS_BITS) return false;
  return bpf_probe_read_user(words, count * 8, (const void*)address) == 0;
}

OCS_INLINE bool is_between(__u64 low, __u64 address, __u64 high) {
  return low <= address && address <= high && high - low <= MAX_STACK_BYTES;
}

// Whether `state` looks like Caml_state, with its fields `shift` words lower than in OCaml 5.1 and
// later. If so, records its current fiber and C stack in `s`.
OCS_VERIFIED_ONCE int try_domain_state(struct stack_copy* s, __u64 state, __u64 shift) {
  __u64 fields[OCS_STATE_C_STACK + 1];
  __u64 fiber[OCS_FIBER_HANDLER + 1];
  if (!s || !read_words(fields, OCS_STATE_C_STACK + 1, state - 8 * shift)) return false;
  const __u64 current = fields[OCS_STATE_CURRENT_STACK];
  const __u64 c_stack = fields[OCS_STATE_C_STACK];
  if (!is_between(c_stack, c_stack, s->c_stack_high)) return false;
  if (!read_words(fiber, OCS_FIBER_HANDLER + 1, current)) return false;
  if (!is_between(current, fiber[OCS_FIBER_SP], fiber[OCS_FIBER_HANDLER])) return false;
  s->domain_state = state;
  s->first_fiber = current;
  if (is_between(current, s->c_stack_low + OCS_RED_ZONE, fiber[OCS_FIBER_HANDLER])) {
    s->c_stack_low = c_stack;
  } else if (!is_between(s->c_stack_low, s->c_stack_low, s->c_stack_high)) {
    s->other_stack = s->c_stack_low;
    s->c_stack_low = c_stack;
  }
  return true;
}

OCS_INLINE bool is_domain_state(struct stack_copy* s, __u64 state) {
  return try_domain_state(s, state, 0) || try_domain_state(s, state, 1);
}

static long thread_local_loop(__u32 index, struct stack_copy** s) {
  __u64 slot = OCS_THREAD_LOCAL_WORDS - 1 - index;
  OCS_OPAQUE(slot);
  const __u64 word = (*s)->words[slot % OCS_THREAD_LOCAL_WORDS];
  return stop_if(word != 0 && is_domain_state(*s, word));
}

// OCaml code has Caml_state in a register. C code has it in a thread-local variable.
OCS_INLINE void find_first_fiber(struct stack_copy* s, __u64 locals) {
  s->domain_state = s->first_fiber = s->other_stack = 0;
  if (is_domain_state(s, s->state.registers.general[OCS_DOMAIN_STATE])) return;
  if (!read_words(s->words, OCS_THREAD_LOCAL_WORDS, locals)) return;
  struct stack_copy* context = s;
  bpf_loop(OCS_THREAD_LOCAL_WORDS, thread_local_loop, &context, 0);
}

// Searches the C stack for the link that a call from OCaml to C leaves: a fiber, and its saved sp.
// The link is needed when the thread-local Caml_state is null (in a blocking call) or out of reach
// (in a library that was loaded late).
static long link_loop(__u32 index, struct stack_copy** context) {
  struct stack_copy* s = *context;
  const __u64 address = (s->c_stack_low & ~(OCS_PAGE_SIZE - 1ULL)) + 8ULL * index;
  __u64 slot = index % PAGE_WORDS;
  if (address >= s->c_stack_high) return 1;
  if (slot == 0) {
    s->words[0] = s->words[PAGE_WORDS];
    read_words(&s->words[1], PAGE_WORDS, address);
  }
  OCS_OPAQUE(slot);
  const __u64* pair = &s->words[slot % PAGE_WORDS];
  // A block that the GC has forwarded also starts with the address that is beside it on the stack,
  // so a candidate fiber must have a plausible `handler` field too.
  __u64 fiber[OCS_FIBER_HANDLER + 1];
  if (address < s->c_stack_low || pair[1] - pair[0] - 1 >= MAX_STACK_BYTES ||
      is_between(s->c_stack_low, pair[0], s->c_stack_high) ||
      !read_words(fiber, OCS_FIBER_HANDLER + 1, pair[0]) || fiber[OCS_FIBER_SP] != pair[1] ||
      !is_between(pair[0], pair[1], fiber[OCS_FIBER_HANDLER])) {
    return 0;
  }
  s->first_fiber = pair[0];
  return 1;
}

// Sends one page of a stack copy, and returns whether to go on to the next.
OCS_VERIFIED_ONCE int send_next_page(struct stack_copy* s) {
  if (!s || s->pages_left == 0) return false;
  struct ocs_page* page = bpf_ringbuf_reserve(&ring, sizeof *page, 0);
  if (!page) {
    s->ring_was_full = true;
    s->pages_left = 0;
    return false;
  }
  page->header = s->state.header;
  page->header.type = OCS_RECORD_PAGE;
  page->address = s->page;
  if (bpf_probe_read_user(page->bytes, OCS_PAGE_SIZE, (const void*)s->page) == 0) {
    bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
  } else {
    bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
  }
  s->page += OCS_PAGE_SIZE;
  s->pages_left--;
  return true;
}

static long page_loop(__u32 index, struct stack_copy** s) { return stop_if(!send_next_page(*s)); }

OCS_INLINE void visit_range(struct stack_copy* s, __u64 low, __u64 high) {
  s->bytes += high - low;
  s->page = low & ~(OCS_PAGE_SIZE - 1ULL);
  const __u64 pages = (high - s->page + OCS_PAGE_SIZE - 1) / OCS_PAGE_SIZE;
  struct stack_copy* context = s;
  if (s->pages_left > 0) bpf_loop((__u32)pages, page_loop, &context, 0);
}

// Measures or copies the fiber `s->fiber`, moves on to its parent, and returns whether it has one.
OCS_VERIFIED_ONCE int visit_next_fiber(struct stack_copy* s) {
  __u64 fiber[OCS_FIBER_HANDLER + 1];
  __u64 handler[OCS_HANDLER_WORDS];
  if (!s || !read_words(fiber, OCS_FIBER_HANDLER + 1, s->fiber)) return false;
  const __u64 top = fiber[OCS_FIBER_HANDLER];
  __u64 low = fiber[OCS_FIBER_SP];
  if (!is_between(s->fiber, low, top) || !read_words(handler, OCS_HANDLER_WORDS, top)) return false;

  const __u64* registers = s->state.registers.general;
  if (is_between(s->fiber, registers[OCS_NOALLOC_SP], low)) low = registers[OCS_NOALLOC_SP];
  if (is_between(s->fiber, registers[OCS_SP], top)) low = registers[OCS_SP];
  if (s->pages_left > 0) {
    low = top - s->fiber <= SMALL_FIBER_BYTES ? s->fiber : low - OCS_PAGE_SIZE;
    if (low > s->fiber) visit_range(s, s->fiber, s->fiber + sizeof fiber);
  }
  visit_range(s, low, top + sizeof handler);
  s->fiber = handler[OCS_HANDLER_PARENT];
  return s->fiber != 0;
}

static long fiber_loop(__u32 index, struct stack_copy** s) {
  return stop_if(!visit_next_fiber(*s));
}

// `visit_stacks` and `visit_range` are inline, because BPF calls nest only eight deep.
OCS_INLINE void visit_stacks(struct stack_copy* s) {
  s->bytes = 0;
  if (s->other_stack != 0) visit_range(s, s->other_stack, s->other_stack + UNKNOWN_STACK_BYTES);
  visit_range(s, s->c_stack_low, s->c_stack_high);
  s->fiber = s->first_fiber;
  struct stack_copy* context = s;
  if (s->fiber != 0) bpf_loop(MAX_FIBERS, fiber_loop, &context, 0);
}

OCS_INLINE __u64 top_of_c_stack(struct task_struct* task) {
  // Except in the main thread, the thread control block sits on top of the stack.
  return task->pid == task->tgid ? task->mm->start_stack + 8 : thread_pointer(&task->thread);
}

// On arm64, other mappings can lie within MAX_STACK_BYTES of the main thread's stack, so the
// stack's size is also bounded by `stack_vm`.
OCS_INLINE bool is_on_c_stack(struct task_struct* task, __u64 sp) {
  const __u64 top = top_of_c_stack(task);
  return is_between(sp, sp, top) &&
         (task->pid != task->tgid || top - sp <= (task->mm->stack_vm + 1) * LARGEST_PAGE_BYTES);
}

// Sets s->bytes to the size of the current thread's stacks.
OCS_VERIFIED_ONCE int measure_stacks(struct stack_copy* s) {
  if (!s) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  s->c_stack_high = top_of_c_stack(task);
  s->c_stack_low = s->state.registers.general[OCS_SP] - OCS_RED_ZONE;
  find_first_fiber(s, first_thread_locals(&task->thread, 8 * OCS_THREAD_LOCAL_WORDS));
  if (!is_on_c_stack(task, s->c_stack_low)) s->c_stack_high = s->c_stack_low + UNKNOWN_STACK_BYTES;
  s->pages_left = 0;
  visit_stacks(s);
  return 0;
}

// Sends the pages of the stacks that `measure_stacks` found, and then the registers as a record of
// `type`.
OCS_INLINE bool send_stack_copy(struct stack_copy* s, enum ocs_record_type type, __u64 max_bytes) {
  s->pages_left = max_bytes / OCS_PAGE_SIZE;
  s->ring_was_full = false;
  struct stack_copy* context = s;
  if (s->first_fiber == 0) {
    bpf_loop(LINK_SEARCH_BYTES / 8, link_loop, &context, 0);
  } else {
    visit_range(s, s->domain_state, s->domain_state + 8 * (OCS_STATE_C_STACK + 1));
  }
  visit_stacks(s);
  s->state.header.type = type;
  return !s->ring_was_full && send(&s->state, sizeof s->state);
}
