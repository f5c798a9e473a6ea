#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "tests/stepper/tracee.h"

namespace ocs::stepper {

// The instruction that has just run.
struct Executed {
  ocs_registers before;
  std::string_view bytes;
  std::string_view function;
  std::uint64_t function_start;
  std::uint64_t function_end;
};

// The true stack, kept by watching calls, returns, raises and fiber switches happen. It reads no
// CFI and no frame table, and shares no code with the walker or the repairs.
class ShadowStack {
 public:
  // Each processor's file defines this.
  void update(const Executed& executed, const Tracee& tracee);
  void enter_signal_handler(std::uint64_t interrupted_pc, const Tracee& tracee);

  // Return addresses, innermost first.
  [[nodiscard]] std::vector<std::uint64_t> callers() const;
  // Between a raise's cut of the stack and its arrival: where it is going. Otherwise 0.
  [[nodiscard]] std::uint64_t landing() const { return landing_; }

 private:
  struct Frame {
    std::uint64_t return_address = 0;
    std::uint64_t slot = 0;  // Where the call put it.
    bool starts_fiber = false;
    std::vector<std::uint64_t> handlers{};
  };

  void raise(std::uint64_t handler);
  void leave_c_stack(std::uint64_t sp);
  void switch_fiber(std::uint64_t from, std::uint64_t to, const Tracee& tracee);

  std::vector<Frame> frames_{1};
  std::map<std::uint64_t, std::vector<Frame>> suspended_;  // By stack_info.
  // That of caml_runstack, whose frame is given to the effect handler while a fiber is suspended.
  std::vector<std::uint64_t> fiber_handler_;
  std::uint64_t landing_ = 0;
};

}  // namespace ocs::stepper
