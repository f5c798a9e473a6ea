// Derives unwind rules by abstract interpretation of x86-64 code, forwards from an instruction
// whose rule is known. A path ends where the stack pointer becomes unknown. An instruction that is
// reached with two different frame sizes gets kOverwritten.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "symbolizer/arch/x86_64/instruction.h"
#include "symbolizer/unwind/rows.h"

namespace ocs::x86 {

// Whether the instruction starts an OCaml raise: it points rsp at a handler, which is then popped.
[[nodiscard]] bool is_raise(CodeImage& code, const Instruction& instruction);

// The abstract state of the stack frame before an instruction.
struct FrameState {
  Rule rule;
  // `copy` is a callee-saved register that holds an earlier rsp. The CFA is `copy` + `copy_offset`.
  int copy = kNoRegister;
  std::int32_t copy_offset = 0;
  bool has_frame_pointer = false;  // With a frame pointer the CFA is rbp + 16, whatever rsp is.

  // Returns the same state, with the CFA based on rbp if there is a frame pointer.
  [[nodiscard]] FrameState from_frame_pointer() const;
};

class FrameAnalyser {
 public:
  // A `Bound` says whether the analysis may continue from an instruction to the address `to`.
  using Bound = std::function<bool(const Instruction& from, Address to)>;

  struct Step {
    Instruction instruction;
    FrameState state;
  };
  // A control flow edge that leaves the analysed code. `to` is 0 for a return or an indirect jump.
  struct Exit {
    Instruction from;
    Address to;
    FrameState state;
  };

  explicit FrameAnalyser(CodeImage& code) : code_(code) {}

  std::vector<Exit> analyse(Address start, const FrameState& at_start, const Bound& goes_on);
  // Sets the unwind rule of one instruction, without analysing its successors.
  void assign(const Instruction& instruction, const Rule& rule);

  [[nodiscard]] const Rule* rule_at(Address address) const;
  [[nodiscard]] const std::map<Address, Step>& steps() const { return steps_; }
  [[nodiscard]] std::vector<Patch> patches() const;

 private:
  CodeImage& code_;
  std::map<Address, Step> steps_;
};

}  // namespace ocs::x86
