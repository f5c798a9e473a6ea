#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "tests/stepper/tracee.h"

namespace ocs::stepper {

// The instruction that the tracee has just single-stepped.
struct Executed {
  ocs_registers before;
  std::string_view bytes;
  std::string_view function;
  std::uint64_t function_start;
  std::uint64_t function_end;
};

// The reference call stack, kept by watching each call, return, raise and fiber switch. The shadow
// stack reads no CFI or frame table, and shares no code with the unwinder that it checks.
class ShadowStack {
 public:
  // Applies one executed instruction to the shadow stack. x86_64.cpp and arm64.cpp each define it.
  void update(const Executed& executed, const Tracee& tracee);
  void enter_signal_handler(std::uint64_t interrupted_pc, const Tracee& tracee);

  // Returns the return addresses on the shadow stack, innermost first.
  [[nodiscard]] std::vector<std::uint64_t> callers() const;
  // Returns the exception handler's address from a raise's cut of the stack until the handler
  // starts, and otherwise 0.
  [[nodiscard]] std::uint64_t landing() const { return landing_; }

 private:
  struct Frame {
    std::uint64_t return_address = 0;
    std::uint64_t slot = 0;  // `slot` is the stack pointer just after the call.
    bool starts_fiber = false;
    std::vector<std::uint64_t> handlers{};
  };

  void raise(std::uint64_t handler);
  void leave_c_stack(std::uint64_t sp);
  void switch_fiber(std::uint64_t from, std::uint64_t to, const Tracee& tracee);

  std::vector<Frame> frames_{1};
  // `suspended_` has the frames of each suspended fiber, by the address of its `stack_info`.
  std::map<std::uint64_t, std::vector<Frame>> suspended_;
  // `fiber_handler_` saves the exception handler of `caml_runstack`, whose frame the effect handler
  // takes over while a fiber is suspended.
  std::vector<std::uint64_t> fiber_handler_;
  std::uint64_t landing_ = 0;
};

}  // namespace ocs::stepper
