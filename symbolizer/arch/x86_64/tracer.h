// Derives rules from the code itself, by following control forwards from an instruction whose rule
// is known. It stops where the stack pointer takes a value that it cannot follow. An instruction
// that is reached with two different frame sizes gets kOverwritten.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "symbolizer/arch/x86_64/instruction.h"
#include "symbolizer/unwind/rows.h"

namespace ocs::x86 {

// Whether the instruction loads rsp with an OCaml exception handler, which the next ones then pop.
[[nodiscard]] bool is_raise(CodeImage& code, const Instruction& instruction);

// What is known of the frame before an instruction.
struct FrameState {
  Rule rule;
  // A tracked register that holds an earlier rsp, and the CFA's offset from it.
  int copy = kNoRegister;
  std::int32_t copy_offset = 0;
  bool has_frame_pointer = false;  // Then the CFA is rbp + 16, whatever happens to rsp.

  // The same frame, found from rbp if it has a frame pointer.
  [[nodiscard]] FrameState from_frame_pointer() const;
};

class Tracer {
 public:
  // Says whether to go on from an instruction to the one at an address.
  using Bound = std::function<bool(const Instruction& from, Address to)>;

  struct Step {
    Instruction instruction;
    FrameState state;
  };
  // A way out of the traced code. `to` is 0 for a return or an indirect jump.
  struct Exit {
    Instruction from;
    Address to;
    FrameState state;
  };

  explicit Tracer(CodeImage& code) : code_(code) {}

  std::vector<Exit> trace(Address start, const FrameState& at_start, const Bound& goes_on);
  // Gives one instruction its rule, without following it.
  void assign(const Instruction& instruction, const Rule& rule);

  [[nodiscard]] const Rule* rule_at(Address address) const;
  [[nodiscard]] const std::map<Address, Step>& steps() const { return steps_; }
  [[nodiscard]] std::vector<Patch> patches() const;

 private:
  CodeImage& code_;
  std::map<Address, Step> steps_;
};

}  // namespace ocs::x86
