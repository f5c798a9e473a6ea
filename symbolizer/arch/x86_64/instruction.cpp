#include "symbolizer/arch/x86_64/instruction.h"

#include <Zydis/Zydis.h>

#include <array>

#include "bpf/arch/arch.h"

namespace ocs::x86 {
namespace {

const ZydisDecoder& decoder() {
  static const ZydisDecoder instance = [] {
    ZydisDecoder made;
    ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return made;
  }();
  return instance;
}

int dwarf_number(ZydisRegister reg) {
  constexpr std::array<int, 8> kFirstEight = {OCS_RAX, OCS_RCX, OCS_RDX, OCS_RBX,
                                              OCS_SP,  OCS_RBP, OCS_RSI, OCS_RDI};
  if (reg < ZYDIS_REGISTER_RAX || reg > ZYDIS_REGISTER_R15) return kNoRegister;
  const int id = reg - ZYDIS_REGISTER_RAX;
  return id < 8 ? kFirstEight.at(static_cast<std::size_t>(id)) : id;
}

Operand reduce(const ZydisDecodedOperand& operand) {
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
    return {Operand::kConstant, kNoRegister, operand.imm.value.s};
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    const int reg = dwarf_number(operand.reg.value);
    if (reg != kNoRegister) return {Operand::kRegister, reg};
  } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
             operand.mem.index == ZYDIS_REGISTER_NONE) {
    const int reg = dwarf_number(operand.mem.base);
    if (reg != kNoRegister) return {Operand::kMemory, reg, operand.mem.disp.value};
  } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.scale == 8 &&
             operand.mem.disp.value == 0) {
    return {Operand::kElement, dwarf_number(operand.mem.base), 0, dwarf_number(operand.mem.index)};
  }
  return {};
}

Op classify(const ZydisDecodedInstruction& instruction) {
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
      return Op::kNop;
    case ZYDIS_MNEMONIC_PAUSE:
      return Op::kPause;
    case ZYDIS_MNEMONIC_PUSH:
      return Op::kPush;
    case ZYDIS_MNEMONIC_POP:
      return Op::kPop;
    case ZYDIS_MNEMONIC_MOV:
      return Op::kMove;
    case ZYDIS_MNEMONIC_LEA:
      return Op::kLea;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
      return Op::kAdd;
    case ZYDIS_MNEMONIC_LEAVE:
      return Op::kLeave;
    case ZYDIS_MNEMONIC_CALL:
      return Op::kCall;
    case ZYDIS_MNEMONIC_JMP:
      return Op::kJump;
    case ZYDIS_MNEMONIC_RET:
      return Op::kReturn;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
      return Op::kTrap;
    default:
      return instruction.meta.category == ZYDIS_CATEGORY_COND_BR ? Op::kBranch : Op::kOther;
  }
}

}  // namespace

std::optional<Instruction> decode(CodeImage& code, Address address) {
  const Bytes bytes = code.at(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
  ZydisDecoderContext context;
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (bytes.empty() ||
      !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder(), &context, bytes.data(), bytes.size(),
                                                  &decoded)) ||
      !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder(), &context, &decoded, operands.data(),
                                               decoded.operand_count))) {
    return std::nullopt;
  }

  Instruction instruction;
  instruction.range = {address, address + decoded.length};
  instruction.op = classify(decoded);
  if (decoded.operand_count_visible > 0) instruction.first = reduce(operands[0]);
  if (decoded.operand_count_visible > 1) instruction.second = reduce(operands[1]);
  if (instruction.op == Op::kAdd) {
    if (instruction.second.kind != Operand::kConstant) instruction.op = Op::kOther;
    if (decoded.mnemonic == ZYDIS_MNEMONIC_SUB) instruction.second.number *= -1;
  }
  if (instruction.op == Op::kLea && operands[1].mem.base == ZYDIS_REGISTER_RIP)
    instruction.pointer = instruction.range.end + static_cast<Address>(operands[1].mem.disp.value);
  if (instruction.op == Op::kMove && operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
      operands[1].mem.base == ZYDIS_REGISTER_RIP)
    instruction.slot = instruction.range.end + static_cast<Address>(operands[1].mem.disp.value);
  if (instruction.op == Op::kMove && instruction.second.kind == Operand::kConstant)
    instruction.pointer = static_cast<Address>(instruction.second.number);
  if (decoded.raw.imm[0].is_relative != 0) {
    instruction.target = instruction.range.end + static_cast<Address>(decoded.raw.imm[0].value.s);
  }
  for (const ZydisDecodedOperand& operand : std::span(operands).first(decoded.operand_count)) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0)
      continue;
    const int reg = dwarf_number(
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value));
    if (reg != kNoRegister) instruction.written |= 1U << reg;
  }
  return instruction;
}

std::vector<Instruction> decode_all(CodeImage& code, AddressRange range) {
  std::vector<Instruction> instructions;
  for (Address address = range.start; address < range.end;
       address = instructions.back().range.end) {
    const auto instruction = decode(code, address);
    if (!instruction) break;
    instructions.push_back(*instruction);
  }
  return instructions;
}

}  // namespace ocs::x86
