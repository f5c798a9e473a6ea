#include "symbolizer/arch/x86_64/look_ahead.h"

#include <array>

#include "symbolizer/unwind/value.h"

namespace ocs::x86 {
namespace {

constexpr int kMaxSteps = 200;

// Executes instructions symbolically, keeping each register in terms of the initial registers.
class Machine {
 public:
  Machine() {
    for (int reg = 0; reg < OCS_GENERAL_REGISTERS; reg++) at(reg) = Value{reg};
  }

  void execute(const Instruction& instruction) {
    const Operand& to = instruction.first;
    std::optional<Value> result;
    if (instruction.op == Op::kMove) result = read(instruction.second);
    if (instruction.op == Op::kLea) result = sum(instruction.second.reg, instruction.second.number);
    if (instruction.op == Op::kAdd) result = sum(to.reg, instruction.second.number);
    if (instruction.op == Op::kPop) result = read({Operand::kMemory, OCS_SP});

    constexpr std::uint32_t kCalleeSaved =
        1U << OCS_RBX | 1U << OCS_RBP | 1U << OCS_SP | 0xfU << OCS_R12;
    const std::uint32_t written = instruction.op == Op::kCall ? ~kCalleeSaved : instruction.written;
    const auto rsp = sum(OCS_SP, instruction.op == Op::kPush ? -8 : 8);
    for (int reg = 0; reg < OCS_GENERAL_REGISTERS; reg++) {
      if ((written >> reg & 1) != 0) at(reg) = to.is(reg) ? result : std::nullopt;
    }
    if (instruction.op == Op::kPush || instruction.op == Op::kPop) at(OCS_SP) = rsp;
  }

  // Returns the unwind rule for the first instruction executed, given the sp-based rule `next` for
  // the instruction that execution has reached.
  std::optional<Rule> rule_at_start(const Rule& next) {
    const auto cfa = sum(OCS_SP, next.offset);
    auto rule = cfa ? rule_for_cfa(*cfa) : std::nullopt;
    for (int i = 0; rule && i < OCS_TRACKED_REGISTERS; i++) {
      const int reg = ocs_tracked_register(i);
      rule->saved[i] = next.saved[i] == OCS_UNCHANGED ? locate(reg, *cfa) : next.saved[i];
    }
    return rule;
  }

 private:
  std::optional<Value>& at(int reg) { return registers_.at(static_cast<std::size_t>(reg)); }

  std::optional<Value> sum(int reg, std::int64_t addend) {
    if (reg == kNoRegister || !at(reg)) return std::nullopt;
    return at(reg)->plus(addend);
  }

  std::optional<Value> read(const Operand& operand) {
    auto value = sum(operand.reg, operand.number);
    return value && operand.kind == Operand::kMemory ? value->loaded() : value;
  }

  // Returns the `Rule::saved` value that says where the value now in `reg` was when execution
  // began.
  std::int32_t locate(int reg, const Value& cfa) {
    const auto& value = at(reg);
    if (value == Value{reg}) return OCS_UNCHANGED;
    if (!value || value->loads.empty()) return OCS_CLOBBERED;
    const std::int64_t slot = value->loads.back() - cfa.offset;
    return value == cfa.plus(slot).loaded() ? saved_at(slot) : std::int32_t{OCS_CLOBBERED};
  }

  std::array<std::optional<Value>, OCS_GENERAL_REGISTERS> registers_;
};

}  // namespace

std::optional<Rule> look_ahead(CodeImage& code, Address start, AddressRange code_range,
                               const FrameAnalyser& analyser) {
  Machine machine;
  Address address = start;
  for (int step = 0; step < kMaxSteps; step++) {
    if (const Rule* known = analyser.rule_at(address); known != nullptr && is_plain(*known)) {
      return machine.rule_at_start(*known);
    }
    const auto instruction = decode(code, address);
    if (!instruction || instruction->op == Op::kTrap || is_raise(code, *instruction)) break;
    const bool tail_call =
        instruction->op == Op::kJump && !code_range.contains(instruction->target);
    if (tail_call || instruction->op == Op::kReturn) return machine.rule_at_start(kFunctionEntry);
    machine.execute(*instruction);
    address = instruction->op == Op::kJump ? instruction->target : instruction->range.end;
  }
  return std::nullopt;
}

}  // namespace ocs::x86
