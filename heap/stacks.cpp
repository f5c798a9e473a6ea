// Finds the GC roots in the stack frames of threads and fibers. In this file, a "slot" is the stack
// address at which a return address is stored.
#include <fmt/core.h>

#include <unordered_set>

#include "bpf/abi/ocaml5.h"
#include "heap/roots.h"
#include "symbolizer/ocaml/structures.h"

namespace ocs::heap {
namespace {

// A corrupt block of local roots could claim any number of items in each table.
constexpr Word kMaxLocalRootItems = 64 << 10;
// A thread's saved pointer into its C stack (`StackFields::anchor`) may be stale, but is taken to
// be within this distance of the current one.
constexpr Address kAnchorReach = 1 << 20;

Address distance(Address a, Address b) { return std::max(a, b) - std::min(a, b); }

}  // namespace

Word StackReader::word(Address address) {
  if (budget_ == 0) return 0;
  budget_--;
  return read_(address);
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
    if (parts_.empty() || parts_.back().call != frame->return_address - 1)
      parts_.push_back({.values = {}, .call = frame->return_address - 1});
    for (ByteReader live(frame->live); live.remaining() != 0;) {
      const auto entry = live.read<std::uint16_t>();
      const Word value = word(ocaml::FrameRoots::locate(entry, slot + 8, registers));
      if (ocaml::is_pointer(value)) parts_.back().values.push_back(value);
    }
  }
  return slot + 8;
}

// A function stopped between two calls has no frame descriptor, so every register and every word of
// its frame is a conservative root.
void StackReader::add_running(const ocs_registers& thread, Address end) {
  Root::Part& part = parts_.emplace_back(Root::Part{{}, thread.pc, true});
  for (std::size_t i = 0; i < OCS_GENERAL_REGISTERS; i++) {
    if (i != OCS_SP && i != OCS_DOMAIN_STATE && i != OCS_YOUNG_POINTER)
      part.values.push_back(thread.general[i]);
  }
  for (Address address = thread.general[OCS_SP]; address < end; address += 8)
    part.values.push_back(word(address));
}

// Scans an OCaml 4 stack, where each callback from C saves a link to the older OCaml frames.
void StackReader::add_c_stack(Address low, Address registers, const ocs_registers* running) {
  Address slot = find_frames(low, low + ocaml::kMaxDescribedFrameBytes);
  if (running != nullptr) add_running(*running, slot);
  while (slot != 0) {
    const Address context = add_frames(slot, registers) + 8 * ocaml::kCallbackLink;
    registers = word(context + 8 * ocaml::kContextRegisters);
    const Address next = word(context + 8 * ocaml::kContextStackPointer);
    slot = next > context ? find_frames(first_slot(context), next) : 0;
  }
}

// Scans an OCaml 5 fiber and its parents. A callback from C runs on its caller's fiber, below a few
// words that the runtime pushes.
void StackReader::add_fibers(Address fiber, Address registers, const ocs_registers* running) {
  for (std::unordered_set<Address> seen; seen.insert(fiber).second;) {
    const Address top = word(fiber + 8ULL * OCS_FIBER_HANDLER);
    Address low = running != nullptr ? running->general[OCS_SP] : word(fiber + 8ULL * OCS_FIBER_SP);
    if (low <= fiber || low > top) return;
    while (const Address slot =
               find_frames(low, std::min(top, low + ocaml::kMaxDescribedFrameBytes))) {
      if (running != nullptr) add_running(*std::exchange(running, nullptr), slot);
      const Address callback = add_frames(slot, registers);
      registers = word(callback + 8 * ocaml::kFiberCallbackRegisters);
      low = callback + 8 * ocaml::kFiberCallbackWords;
    }
    running = nullptr;
    Root::Part& handlers = parts_.emplace_back();
    for (const std::size_t field : ocaml::kHandlerClosures)
      handlers.values.push_back(word(top + 8 * field));
    fiber = word(top + 8ULL * OCS_HANDLER_PARENT);
  }
}

// Adds the CAMLlocal roots of C functions. The caml__roots_blocks are on the C stack, so a link
// that does not lead upwards ends the list.
void StackReader::add_local_roots(Address block) {
  Root::Part& part = parts_.emplace_back();
  for (Address last = 0; block > last;
       last = std::exchange(block, word(block + 8 * ocaml::kLocalRootsNext))) {
    const Word tables =
        std::min(word(block + 8ULL * OCS_ROOTS_TABLE_COUNT), ocaml::kMaxLocalRootTables);
    const Word items = word(block + 8ULL * OCS_ROOTS_ITEM_COUNT);
    for (Word table = 0; table < tables; table++) {
      const Address first = word(block + 8 * (OCS_ROOTS_FIRST_TABLE + table));
      for (Word item = 0; item < std::min(items, kMaxLocalRootItems) && budget_ != 0; item++)
        part.values.push_back(word(first + 8 * item));
    }
  }
}

void StackReader::add_thread(Address base, const ocaml::StackFields& fields,
                             std::span<const ocs_registers> running) {
  const auto own = std::ranges::find(
      running, base, [](const ocs_registers& each) { return each.general[OCS_DOMAIN_STATE]; });
  const ocs_registers* thread = own == running.end() ? nullptr : &*own;
  saved_return_ = {};
  const Address stack = word(base + 8 * fields.stack);
  const Address registers = word(base + 8 * fields.registers);
  if (program_.release->has_fibers()) {
    add_fibers(stack, registers, thread);
  } else if (thread != nullptr || stack != 0) {
    add_c_stack(thread != nullptr ? thread->general[OCS_SP] : first_slot(base + 8 * fields.stack),
                registers, thread);
  }
  add_local_roots(word(base + 8 * fields.local_roots));
}

std::vector<Root> StackReader::threads(const Runtime& runtime,
                                       std::span<const ocs_registers> running) {
  const ocaml::Release& release = *program_.release;
  const ocaml::StackFields& fields = release.thread_fields();
  std::vector<Root> roots;
  const auto add_root = [&](const char* kind, Word number) {
    roots.push_back({fmt::format("[stack of {} {}]", kind, number), Root::Rank::kStack,
                     std::exchange(parts_, {})});
  };
  for (const auto& [state, threads] : runtime.domains) {
    // Caml_state describes the stack of the thread that holds the runtime lock, or held it last.
    // That thread is found by comparing pointers into the C stack.
    const Address anchor = word(state + 8 * release.roots.anchor);
    const auto reach = [&](Address thread) {
      return distance(word(thread + 8 * fields.anchor), anchor);
    };
    auto current = std::ranges::min_element(threads, {}, reach);
    if (current != threads.end() && reach(*current) > kAnchorReach) current = threads.end();
    for (auto thread = threads.begin(); thread != threads.end(); ++thread) {
      if (thread == current) {
        add_thread(state, release.roots, running);
      } else if (word(*thread + 8 * fields.anchor) != 0) {
        add_thread(*thread, fields, {});
      }
      const Address descriptor = *thread + 8 * ocaml::kThreadDescriptor;
      parts_.push_back({{word(descriptor)}});
      add_root("thread", ocaml::untag(word(word(descriptor) + 8 * ocaml::kThreadDescriptorId)));
    }
    if (current != threads.end()) continue;
    add_thread(state, release.roots, running);
    const Address id = state + 8 * release.state.domain_id();
    program_.has_domains() ? add_root("domain", static_cast<std::uint32_t>(word(id)))
                           : add_root("thread", 0);
  }
  return roots;
}

std::vector<Word> StackReader::continuation(Address fiber) {
  add_fibers(fiber, 0, nullptr);
  std::vector<Word> values;
  for (const Root::Part& part : std::exchange(parts_, {}))
    values.insert(values.end(), part.values.begin(), part.values.end());
  return values;
}

}  // namespace ocs::heap
