// Decodes what an arm64 instruction does to the general registers, to memory and to control flow.
#pragma once

#include <array>
#include <vector>

#include "symbolizer/elf/image.h"

namespace ocs::arm64 {

constexpr Address kInstructionBytes = 4;
// This stands for the zero register, for a floating-point register, and for none.
constexpr int kNoRegister = -1;

enum class Op : std::uint8_t {
  kOther,     // It gives `registers` values that are not followed.
  kAdd,       // registers[0] = base + number. A move between registers is one too.
  kConstant,  // registers[0] = number.
  kAddress,   // registers[0] = target.
  kLoad,      // These two move `registers` at base + number, and then add `advance` to base.
  kStore,
  kBranch,  // It may go to target.
  kJump,    // These three go to target, or if that is 0, to the address in base.
  kCall,
  kReturn,
  kTrap,
};

struct Instruction {
  Address address = 0;
  std::uint32_t word = 0;
  Op op = Op::kOther;
  std::array<int, 2> registers = {kNoRegister, kNoRegister};
  int base = kNoRegister;
  std::int64_t number = 0;
  std::int64_t advance = 0;
  std::int64_t bytes = 0;  // A load or store moves this many in all.
  Address target = 0;

  [[nodiscard]] Address next() const { return address + kInstructionBytes; }
};

[[nodiscard]] Instruction decode(Address address, std::uint32_t word);
// Both give 0, which is an invalid instruction, outside the code.
[[nodiscard]] std::uint32_t word_at(CodeImage& code, Address address);
[[nodiscard]] Instruction decode(CodeImage& code, Address address);
[[nodiscard]] std::vector<Instruction> decode_all(CodeImage& code, AddressRange range);

// Whether this is the `mov sp, x26` with which a raise cuts the stack to the handler.
[[nodiscard]] bool is_raise(std::uint32_t word, std::uint32_t next_word);

constexpr std::uint32_t kSystemCall = 0xd4000001;

}  // namespace ocs::arm64
