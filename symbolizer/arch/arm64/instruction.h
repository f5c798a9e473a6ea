// Decodes what an arm64 instruction does to the general registers, to memory and to control flow.
#pragma once

#include <array>
#include <vector>

#include "symbolizer/elf/image.h"

namespace ocs::arm64 {

constexpr Address kInstructionBytes = 4;
// kNoRegister also stands for the zero register and for any floating-point register.
constexpr int kNoRegister = -1;

enum class Op : std::uint8_t {
  kOther,     // kOther gives `registers` values that are not tracked.
  kAdd,       // kAdd sets registers[0] = base + number, and includes moves between registers.
  kConstant,  // kConstant sets registers[0] = number.
  kAddress,   // kAddress sets registers[0] = target.
  kLoad,      // kLoad and kStore access base + number, and then add `advance` to base.
  kStore,
  kBranch,  // kBranch is a conditional jump to `target`.
  kJump,    // kJump, kCall and kReturn go to `target`, or if that is 0, to register `base`.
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
  std::int64_t bytes = 0;  // `bytes` is the total size of a load or store.
  Address target = 0;

  [[nodiscard]] Address next() const { return address + kInstructionBytes; }
};

[[nodiscard]] Instruction decode(Address address, std::uint32_t word);
// Outside the code, `word_at` and `decode` read the word 0, which is an invalid instruction.
[[nodiscard]] std::uint32_t word_at(CodeImage& code, Address address);
[[nodiscard]] Instruction decode(CodeImage& code, Address address);
[[nodiscard]] std::vector<Instruction> decode_all(CodeImage& code, AddressRange range);

// Whether `word` is the `mov sp, x26` with which an OCaml raise cuts the stack to the handler.
[[nodiscard]] bool is_raise(std::uint32_t word, std::uint32_t next_word);

constexpr std::uint32_t kSystemCall = 0xd4000001;

}  // namespace ocs::arm64
