// Decodes x86-64 instructions, reduced to their effect on the stack and on control flow.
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

// An operand is the 64-bit register `reg`, the memory at `reg` + `number`, the constant `number`,
// or the element at `reg` + 8 * `index`.
struct Operand {
  enum Kind { kOther, kRegister, kMemory, kConstant, kElement } kind = kOther;
  int reg = kNoRegister;
  std::int64_t number = 0;
  int index = kNoRegister;

  [[nodiscard]] bool is(int other) const { return kind == kRegister && reg == other; }
};

struct Instruction {
  AddressRange range;
  Op op = Op::kOther;
  Operand first;              // `first` is the destination, if there are two operands.
  Operand second;             // `sub` is decoded as kAdd, with `second` negated.
  Address target = 0;         // `target` is the destination of a direct call, jump or branch.
  Address pointer = 0;        // `pointer` is the constant that a `mov` or `lea` loads.
  Address slot = 0;           // `slot` is the address that a rip-relative `mov` reads.
  std::uint32_t written = 0;  // `written` has a bit for each register that is changed.

  [[nodiscard]] bool writes(int reg) const { return (written >> reg & 1) != 0; }
  [[nodiscard]] bool falls_through() const {
    return op != Op::kJump && op != Op::kReturn && op != Op::kTrap;
  }
};

[[nodiscard]] std::optional<Instruction> decode(CodeImage& code, Address address);
// Decodes from the start of `range` up to its end, or up to the first invalid instruction.
[[nodiscard]] std::vector<Instruction> decode_all(CodeImage& code, AddressRange range);

}  // namespace ocs::x86
