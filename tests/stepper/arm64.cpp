#include "symbolizer/base/bytes.h"
#include "tests/stepper/shadow_stack.h"

namespace ocs::stepper {
namespace {

constexpr std::uint64_t kSigreturn = 139;
constexpr std::uint32_t kSetSpFromX16 = 0x9100021f;

std::uint32_t first_word(std::string_view bytes) {
  return ByteReader(std::as_bytes(std::span(bytes))).read<std::uint32_t>();
}

// Returns the base register of an arm64 load or store.
std::size_t base_of(std::uint64_t instruction) { return instruction >> 5 & 31; }

}  // namespace

bool is_call(std::string_view bytes) {
  const std::uint32_t word = first_word(bytes);
  return word >> 26 == 0b100101 || (word & 0xfffffc1f) == 0xd63f0000;
}

std::uint64_t return_address_at_entry(const Tracee& tracee) {
  return tracee.registers().general[OCS_X30];
}

std::uint64_t with_breakpoint(std::uint64_t code) { return code >> 32 << 32 | 0xd4200000; }

void set_pc(ocs_saved_registers& registers, std::uint64_t pc) { registers.pc = pc; }

bool is_in_system_call(const ocs_saved_registers& /*registers*/) { return false; }

void ShadowStack::update(const Executed& executed, const Tracee& tracee) {
  const ocs_registers& now = tracee.registers();
  // The first single-step after a system call can stop before its instruction has run.
  if (now.pc == executed.before.pc) return;
  const std::uint32_t word = first_word(executed.bytes);
  const bool ocaml = executed.function.starts_with("caml");
  const bool in_runstack = executed.function == "caml_runstack";

  if (landing_ != 0) {
    if (now.pc == landing_) landing_ = 0;
  } else if (is_call(executed.bytes)) {
    frames_.push_back(
        {now.general[OCS_X30], now.general[OCS_SP], in_runstack && word >> 24 == 0xd6});
  } else if ((word & 0xfffff000) == 0xd65f0000) {
    // The instruction is `ret`.
    if (frames_.back().return_address != now.pc)
      throw Error("a return that the shadow stack cannot explain");
    frames_.pop_back();
  } else if (word == 0xd4000001 && executed.before.general[OCS_X8] == kSigreturn) {
    frames_.pop_back();
  } else if (in_runstack && word == 0xd61f0200) {
    // `br x16` in `caml_runstack` ends a fiber, and reuses the frame for a tail call.
    frames_.back().handlers.clear();
  } else if (ocaml && (word & 0x9f000000) == 0x10000000) {
    // An `adr` of a local label installs an exception handler, unless the next instruction adds to
    // it, as for a jump table. The handler of `caml_start_program` is just after its end.
    const std::uint64_t label = now.general[word & 31];
    if (executed.function_start < label && label <= executed.function_end &&
        executed.bytes[7] != '\x8b')
      frames_.back().handlers.push_back(label);
  } else if (word == 0xf84107fa ||
             (word == 0xf84107e8 && executed.function == "caml_start_program")) {
    // `ldr x26, [sp], 16`, or the same with x8, uninstalls an exception handler.
    if (ocaml) frames_.back().handlers.pop_back();
  } else if (word == kSetSpFromX16 && executed.function == "caml_raise_exception") {
    leave_c_stack(executed.before.general[OCS_SP]);
  } else if (word == kSetSpFromX16 &&
             (executed.function == "caml_perform" || executed.function == "caml_resume")) {
    // The runtime has just stored sp in the old fiber and loaded it from the new one, so the base
    // registers of those two instructions identify the fibers.
    switch_fiber(now.general[base_of(tracee.word(now.pc - 20))],
                 now.general[base_of(tracee.word(now.pc - 8))], tracee);
  }
  // An OCaml raise starts with `mov sp, x26`, and then reads its handler.
  const std::uint64_t next = landing_ == 0 ? tracee.word(now.pc) : 0;
  if (next == 0xa8c143fa'9100035f || next == 0xf94007f0'9100035f)
    raise(tracee.word(now.general[OCS_X26] + 8));
}

}  // namespace ocs::stepper
