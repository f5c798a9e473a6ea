#include <sys/syscall.h>

#include <cstring>

#include "tests/stepper/shadow_stack.h"

namespace ocs::stepper {
namespace {

using namespace std::string_view_literals;

bool is_return(std::string_view bytes) {
  return bytes.starts_with("\xc3") || bytes.starts_with("\xf3\xc3");
}

// OCaml uninstalls an exception handler by `pop n(%r14)`, `pop (%r11)` or `pop %r14`.
bool pops_handler(std::string_view bytes) {
  return bytes.starts_with("\x41\x8f\x46") || bytes.starts_with("\x41\x8f\x03") ||
         bytes.starts_with("\x41\x5e");
}

// Whether the instruction loads rsp from r14, or from memory addressed by one of r8 to r15.
bool loads_rsp(std::string_view bytes) {
  return bytes.starts_with("\x4c\x89\xf4") ||
         (bytes.starts_with("\x49\x8b") && (bytes[2] & 0xb8) == 0x20);
}

// Returns the address that a `lea n(%rip), %reg` computes, or 0 for any other instruction.
std::uint64_t address_taken(const Executed& executed) {
  const std::string_view bytes = executed.bytes;
  if ((bytes[0] != '\x48' && bytes[0] != '\x4c') || bytes[1] != '\x8d' || (bytes[2] & 0xc7) != 5)
    return 0;
  std::int32_t displacement = 0;
  std::memcpy(&displacement, &bytes[3], sizeof displacement);
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(executed.before.pc) + 7 +
                                    displacement);
}

}  // namespace

bool is_call(std::string_view bytes) {
  bytes.remove_prefix(bytes.find_first_not_of("\x3e\x41\x48\x49\x66\x67\xf2"));
  return bytes[0] == '\xe8' || (bytes[0] == '\xff' && (bytes[1] >> 3 & 7) == 2);
}

std::uint64_t return_address_at_entry(const Tracee& tracee) {
  return tracee.word(tracee.registers().general[OCS_SP]);
}

std::uint64_t with_breakpoint(std::uint64_t code) { return (code & ~0xffULL) | 0xcc; }

void set_pc(ocs_saved_registers& registers, std::uint64_t pc) { registers.rip = pc; }

bool is_in_system_call(const ocs_saved_registers& registers) {
  return registers.orig_rax != ~0ULL && registers.rcx == registers.rip;
}

void ShadowStack::update(const Executed& executed, const Tracee& tracee) {
  const ocs_registers& now = tracee.registers();
  const std::uint64_t sp = now.general[OCS_SP];
  const std::string_view bytes = executed.bytes;
  const bool ocaml = executed.function.starts_with("caml");
  const auto is_local_label = [&](std::uint64_t address) {
    return ocaml && executed.function_start < address && address < executed.function_end;
  };

  if (landing_ != 0) {
    if (now.pc == landing_) landing_ = 0;
  } else if (is_call(bytes) && is_local_label(now.pc)) {
    // OCaml 4.06 enters a try by calling a local label, which pushes the handler's address.
    frames_.back().handlers.push_back(tracee.word(sp));
  } else if (is_call(bytes)) {
    const bool starts_fiber = executed.function == "caml_runstack" && bytes[0] == '\xff';
    frames_.push_back({tracee.word(sp), sp, starts_fiber});
  } else if (is_return(bytes)) {
    if (frames_.back().return_address != now.pc)
      throw Error("a return that the shadow stack cannot explain");
    frames_.pop_back();
  } else if (bytes.starts_with("\x0f\x05") &&
             executed.before.general[OCS_RAX] == SYS_rt_sigreturn) {
    frames_.pop_back();
  } else if (executed.function == "caml_runstack" && bytes.starts_with("\xff\x23")) {
    // The fiber has ended, and `caml_runstack` reuses its frame for a tail call.
    frames_.back().handlers.clear();
  } else if (is_local_label(address_taken(executed))) {
    frames_.back().handlers.push_back(address_taken(executed));
  } else if (pops_handler(bytes) && !frames_.back().handlers.empty()) {
    frames_.back().handlers.pop_back();
  } else if (ocaml && loads_rsp(bytes)) {
    std::string next(8, '\0');
    std::ignore = tracee.read(now.pc, std::as_writable_bytes(std::span(next)));
    if (pops_handler(next.substr(next.starts_with("\x4d\x8d\x5e") ? 4 : 0))) {
      raise(tracee.word(sp + 8));
    } else if (executed.function == "caml_raise_exception") {
      leave_c_stack(executed.before.general[OCS_SP]);
    } else if (executed.function == "caml_perform"sv || executed.function == "caml_resume"sv) {
      switch_fiber(now.general[OCS_RSI], now.general[OCS_R10], tracee);
    }
  }
}

}  // namespace ocs::stepper
