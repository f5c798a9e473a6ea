// Machine instructions, reduced to what they do to the stack and to the flow of control.
#pragma once

#include <optional>
#include <vector>

#include "symbolizer/elf/image.h"

namespace ocs::x86 {

enum class Op {
  kOther,
  kNop,
  kPause,
  kPush,
  kPop,
  kMove,
  kLea,
  kAdd,
  kLeave,
  kCall,
  kJump,
  kBranch,
  kReturn,
  kTrap
};

constexpr int kNoRegister = -1;

// A 64-bit register, the memory at one plus `number`, or `number` itself.
struct Operand {
  enum Kind { kOther, kRegister, kMemory, kConstant } kind = kOther;
  int reg = kNoRegister;
  std::int64_t number = 0;

  [[nodiscard]] bool is(int other) const { return kind == kRegister && reg == other; }
};

struct Instruction {
  AddressRange range;
  Op op = Op::kOther;
  Operand first;              // The destination, if there are two.
  Operand second;             // A subtraction is the addition of a negative constant.
  Address target = 0;         // Of a direct call, jump or branch.
  Address pointer = 0;        // What it loads, if that is a constant that may be an address.
  Address slot = 0;           // It loads from here, relative to the instruction pointer.
  std::uint32_t written = 0;  // A bit for each register that it changes.

  [[nodiscard]] bool writes(int reg) const { return (written >> reg & 1) != 0; }
  [[nodiscard]] bool falls_through() const {
    return op != Op::kJump && op != Op::kReturn && op != Op::kTrap;
  }
};

[[nodiscard]] std::optional<Instruction> decode(CodeImage& code, Address address);
// From the start of the range, up to its end or to bytes that are no instruction.
[[nodiscard]] std::vector<Instruction> decode_all(CodeImage& code, AddressRange range);

}  // namespace ocs::x86
