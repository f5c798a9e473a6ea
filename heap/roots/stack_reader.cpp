// In this file, a "slot" is the stack address at which a return address is stored.
#include "heap/roots/stack_reader.h"

#include <unordered_set>

#include "bpf/abi/ocaml5.h"
#include "symbolizer/ocaml/structures.h"

namespace ocs::heap {
namespace {

// A corrupt block of local roots could claim any number of items in each table.
constexpr Word kMaxLocalRootItems = 64 << 10;
// Under a noalloc call, the first OCaml frame is sought this far above the C code's stack pointer.
constexpr Address kMaxNoallocBytes = 1 << 20;

}  // namespace

Word StackReader::word(Address address) {
  if (budget_ == 0) return 0;
  budget_--;
  return memory_(address);
}

const ocaml::FrameRoots* StackReader::frame_at(Address slot) {
  const Word address = slot == saved_return_.first ? saved_return_.second : word(slot);
  const auto frame =
      std::ranges::lower_bound(program_.frames, address, {}, &ocaml::FrameRoots::return_address);
  return frame != program_.frames.end() && frame->return_address == address ? &*frame : nullptr;
}

// Returns the slot of a call from OCaml 4 to C, given where the runtime saved its stack pointer and
// return address. The saved return address may be the only copy, as the call need not push it.
Address StackReader::first_slot(Address context) {
  saved_return_ = {word(context + 8 * ocaml::kContextStackPointer) - 8,
                   word(context + 8 * ocaml::kContextReturnAddress)};
  return saved_return_.first;
}

// Returns the lowest stack slot from which a chain of frame descriptors leads all the way into the
// runtime, or 0. In a suspended thread that is the first or second word. In a running one, the
// search skips the frame of the interrupted function.
Address StackReader::find_frames(Address low, Address high) {
  std::unordered_set<Address> failed;
  for (Address first = low; first < high && budget_ != 0; first += 8) {
    const ocaml::FrameRoots* frame = nullptr;
    Address slot = first;
    for (; !failed.contains(slot) && (frame = frame_at(slot)) != nullptr;
         slot += frame->frame_size) {
      if (frame->frame_size == 0) return first;
    }
    for (Address each = first;
         each < slot && (frame = frame_at(each)) != nullptr && frame->frame_size != 0;
         each += frame->frame_size)
      failed.insert(each);
  }
  return 0;
}

// Adds the live values of the OCaml frames from `slot` up to a return into the runtime. Returns the
// address just above that return address, where the runtime has saved its context.
Address StackReader::add_frames(Address slot, Address registers) {
  for (const ocaml::FrameRoots* frame = nullptr;
       (frame = frame_at(slot)) != nullptr && frame->frame_size != 0; slot += frame->frame_size) {
    const Address call = frame->return_address - 1;
    if (lists_calls_) stack_.calls.push_back(call);
    if (stack_.slots.empty() || stack_.slots.back().call != call)
      stack_.slots.push_back({call, ocaml::kEmptyList});
    for (ByteReader live(frame->live); live.remaining() != 0;) {
      const auto entry = live.read<std::uint16_t>();
      const Word value = word(ocaml::FrameRoots::locate(entry, slot + 8, registers));
      if (ocaml::is_pointer(value)) stack_.slots.push_back({call, value});
    }
  }
  return slot + 8;
}

// Under a noalloc call, the first return address into OCaml code tells which function made it.
void StackReader::add_guesses(AddressRange range) {
  for (Address address = range.start; address < range.end && budget_ != 0; address += 8) {
    const Word value = word(address);
    if (stack_.guessed_call == 0 && program_.safe_points.is_compiled(value))
      stack_.guessed_call = value - 1;
    stack_.guesses.push_back(value);
  }
}

void StackReader::add_registers(const ocs_registers& thread) {
  if (program_.safe_points.is_compiled(thread.pc)) stack_.guessed_call = thread.pc;
  for (std::size_t i = 0; i < OCS_GENERAL_REGISTERS; i++) {
    if (i != OCS_SP && i != OCS_DOMAIN_STATE && i != OCS_YOUNG_POINTER)
      stack_.guesses.push_back(thread.general[i]);
  }
}

// C code registers its values only where it may collect. Rocq's VM, for one, runs for long without.
void StackReader::add_stub(const ThreadState* thread, Address frames_end) {
  if (thread == nullptr || !program_.safe_points.is_stub(thread->registers.pc) ||
      frames_end - thread->stack_pointer() > kMaxNoallocBytes)
    return;
  std::ranges::copy(thread->registers.general, std::back_inserter(stack_.guesses));
  for (Address address = thread->stack_pointer(); address < frames_end; address += 8)
    stack_.guesses.push_back(word(address));
}

// Returns whether a thread of OCaml 4 is still in the C call whose context the runtime saved last.
// A noalloc call saves nothing, and overwrites the return address of any call that has ended.
bool StackReader::is_in_c_call(Address context, const ocs_registers& thread) {
  const Address saved = word(context + 8 * ocaml::kContextStackPointer);
  if (program_.safe_points.is_compiled(thread.pc)) return false;
  return saved == 0 || (saved > thread.general[OCS_SP] &&
                        (OCS_CALL_PUSHES == 0 ||
                         word(saved - 8) == word(context + 8 * ocaml::kContextReturnAddress)));
}

// Returns where on its fiber a thread of OCaml 5 is, or 0 if the fiber has saved that itself. A
// noalloc call leaves it in a callee-saved register, which the C code may have pushed.
Address StackReader::enter_fiber(Address fiber, Address c_stack, const ocs_registers& thread) {
  const AddressRange frames{fiber, word(fiber + 8ULL * OCS_FIBER_HANDLER)};
  const Address low = thread.general[OCS_SP];
  if (frames.contains(low)) return low;
  if (low > c_stack || c_stack - low > kMaxNoallocBytes) return 0;
  Address caller = 0;
  Address pushed = 0;
  for (Address address = c_stack - 8; address >= low && budget_ != 0; address -= 8) {
    const Word value = word(address);
    const MappedRange* mapping = memory_.mapping_of(value);
    if (caller == 0 && mapping != nullptr && mapping->kind == MappedRange::Kind::kFile)
      caller = value;
    if (pushed == 0 && frames.contains(value)) pushed = value;
  }
  if (!program_.safe_points.is_compiled(caller)) return 0;
  stack_.guessed_call = caller - 1;
  add_guesses({low, c_stack});
  return frames.contains(thread.general[OCS_NOALLOC_SP]) ? thread.general[OCS_NOALLOC_SP] : pushed;
}

// Scans an OCaml 4 stack, where each callback from C saves a link to the older OCaml frames.
void StackReader::add_c_stack(Address low, Address registers, bool is_running) {
  Address slot =
      find_frames(low, low + (is_running ? kMaxNoallocBytes : ocaml::kMaxDescribedFrameBytes));
  if (is_running) add_guesses({low, slot});
  while (slot != 0) {
    const Address context = add_frames(slot, registers) + 8 * ocaml::kCallbackLink;
    registers = word(context + 8 * ocaml::kContextRegisters);
    const Address next = word(context + 8 * ocaml::kContextStackPointer);
    slot = next > context ? find_frames(first_slot(context), next) : 0;
  }
}

// Scans an OCaml 5 fiber and its parents. A callback from C runs on its caller's fiber, below a few
// words that the runtime pushes.
void StackReader::add_fibers(Address fiber, Address registers, Address running_at) {
  for (std::unordered_set<Address> seen; seen.insert(fiber).second; running_at = 0) {
    const Address top = word(fiber + 8ULL * OCS_FIBER_HANDLER);
    Address low = running_at != 0 ? running_at : word(fiber + 8ULL * OCS_FIBER_SP);
    if (low <= fiber || low > top) return;
    stack_.fibers.push_back({fiber, top + 8ULL * OCS_HANDLER_WORDS});
    while (const Address slot =
               find_frames(low, std::min(top, low + ocaml::kMaxDescribedFrameBytes))) {
      if (low == running_at) add_guesses({low, slot});
      const Address callback = add_frames(slot, registers);
      registers = word(callback + 8 * ocaml::kFiberCallbackRegisters);
      low = callback + 8 * ocaml::kFiberCallbackWords;
    }
    for (const std::size_t field : ocaml::kHandlerClosures)
      stack_.slots.push_back({0, word(top + 8 * field)});
    fiber = word(top + 8ULL * OCS_HANDLER_PARENT);
  }
}

// Adds the CAMLlocal roots of C functions. The caml__roots_blocks are on the C stack, so a link
// that does not lead upwards ends the list, as does a block that is malformed.
void StackReader::add_local_roots(Address block) {
  for (Address last = 0; block > last;
       last = std::exchange(block, word(block + 8 * ocaml::kLocalRootsNext))) {
    const Word tables = word(block + 8ULL * OCS_ROOTS_TABLE_COUNT);
    if (tables > ocaml::kMaxLocalRootTables) return;
    const Word items = word(block + 8ULL * OCS_ROOTS_ITEM_COUNT);
    for (Word table = 0; table < tables; table++) {
      const Address first = word(block + 8 * (OCS_ROOTS_FIRST_TABLE + table));
      for (Word item = 0; item < std::min(items, kMaxLocalRootItems) && budget_ != 0; item++)
        stack_.slots.push_back({0, word(first + 8 * item)});
    }
  }
}

Stack StackReader::thread(Address base, const ocaml::StackFields& fields,
                          const ThreadState* running) {
  saved_return_ = {};
  lists_calls_ = false;
  const Address context = base + 8 * fields.stack;
  const Address registers = word(base + 8 * fields.registers);
  add_local_roots(word(base + 8 * fields.local_roots));
  if (program_.release->has_fibers()) {
    const Address fiber = word(context);
    const Address running_at =
        running == nullptr ? 0
                           : enter_fiber(fiber, word(base + 8 * fields.anchor), running->registers);
    running_at != 0 ? add_registers(running->registers)
                    : add_stub(running, word(base + 8 * fields.anchor));
    add_fibers(fiber, registers, running_at);
  } else if (running != nullptr && !is_in_c_call(context, running->registers)) {
    add_registers(running->registers);
    add_c_stack(running->stack_pointer(), registers, true);
  } else if (word(context) != 0) {
    add_stub(running, word(context));
    add_c_stack(first_slot(context), registers, false);
  }
  return std::exchange(stack_, {});
}

Stack StackReader::continuation(Address fiber) {
  lists_calls_ = true;
  add_fibers(fiber, 0, 0);
  return std::exchange(stack_, {});
}

}  // namespace ocs::heap
