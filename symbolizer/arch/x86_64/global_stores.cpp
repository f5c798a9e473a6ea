// Follows values through a unit's top-level code, from the calls that make them to their globals.
#include <array>
#include <map>

#include "bpf/arch/x86_64.h"
#include "symbolizer/arch/arch.h"
#include "symbolizer/arch/x86_64/instruction.h"

namespace ocs::arch {
namespace {

class StoreFinder {
 public:
  // The code is read in the order of its addresses. Both arms of a branch have the same scope, so
  // it does not matter which one a value is taken from.
  void step(const x86::Instruction& instruction, CallKind kind, Address loaded) {
    const x86::Operand& target = instruction.first;
    const Content result = evaluate(instruction, loaded);
    if (instruction.op == x86::Op::kMove && target.kind == x86::Operand::kMemory) {
      if (target.reg == OCS_SP) slots_[target.number] = result;
      store(in(target.reg).plus(target.number), result);
    }
    for (int reg = 0; reg < OCS_GENERAL_REGISTERS; reg++) {
      if (instruction.writes(reg)) in(reg) = target.is(reg) ? result : Content{};
    }
    if (instruction.op != x86::Op::kCall) return;
    // OCaml 5 stores through caml_initialize, which has no descriptor.
    if (kind == CallKind::kUndescribed) store(std::exchange(in(OCS_RDI), {}), in(OCS_RSI));
    if (kind != CallKind::kUndescribed) calls_.push_back(instruction.range.end);
    in(kind == CallKind::kAllocation ? OCS_YOUNG_POINTER : OCS_RESULT) = {
        kind == CallKind::kUndescribed ? 0 : instruction.range.end};
  }

  std::vector<GlobalStore> stores;

 private:
  // It is what a call gave, plus `number`. Without a call, `number` is an address, or 0 if unknown.
  struct Content {
    Address call = 0;
    Address number = 0;

    [[nodiscard]] Content plus(std::int64_t offset) const {
      return call == 0 && number == 0 ? *this
                                      : Content{call, number + static_cast<Address>(offset)};
    }
  };

  Content& in(int reg) { return registers_.at(static_cast<std::size_t>(reg)); }

  Content evaluate(const x86::Instruction& instruction, Address loaded) {
    using x86::Op;
    using x86::Operand;
    const Operand& source = instruction.second;
    if (instruction.pointer != 0 || loaded != 0) return {0, instruction.pointer + loaded};
    if (instruction.op == Op::kAdd && instruction.first.kind == Operand::kRegister)
      return in(instruction.first.reg).plus(source.number);
    if (instruction.op == Op::kLea && source.kind == Operand::kMemory)
      return in(source.reg).plus(source.number);
    if (instruction.op != Op::kMove) return {};
    if (source.kind == Operand::kRegister) return in(source.reg);
    return source.reg == OCS_SP ? slots_[source.number] : Content{};
  }

  void store(Content field, Content value) {
    if (field.call != 0 || field.number == 0) return;
    stores.push_back({field.number, value.call, static_cast<std::uint32_t>(value.number / 8),
                      std::exchange(calls_, {})});
  }

  std::array<Content, OCS_GENERAL_REGISTERS> registers_{};
  std::map<std::int64_t, Content> slots_;  // They are keyed by their offset in the frame.
  std::vector<Address> calls_;
};

}  // namespace

std::vector<GlobalStore> find_global_stores(CodeImage& code, AddressRange function,
                                            const std::function<CallKind(Address)>& kind_of,
                                            const std::function<Address(Address)>& load) {
  StoreFinder finder;
  for (const x86::Instruction& each : x86::decode_all(code, function)) {
    finder.step(each, each.op == x86::Op::kCall ? kind_of(each.range.end) : CallKind::kUndescribed,
                each.slot == 0 ? 0 : load(each.slot));
  }
  return std::move(finder.stores);
}

}  // namespace ocs::arch
