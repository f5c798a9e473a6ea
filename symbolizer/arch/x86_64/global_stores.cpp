#include "symbolizer/arch/store_finder.h"
#include "symbolizer/arch/x86_64/instruction.h"

namespace ocs::arch {
namespace {

StoreFinder::Content result_of(StoreFinder& finder, const x86::Instruction& instruction,
                               Address loaded) {
  using x86::Op;
  using x86::Operand;
  const Operand& source = instruction.second;
  if (instruction.pointer != 0 || loaded != 0) return {0, instruction.pointer + loaded};
  if (instruction.op == Op::kAdd && instruction.first.kind == Operand::kRegister)
    return finder.in(instruction.first.reg).plus(source.number);
  if (instruction.op == Op::kLea && source.kind == Operand::kMemory)
    return finder.in(source.reg).plus(source.number);
  if (instruction.op != Op::kMove) return {};
  return source.kind == Operand::kRegister ? finder.in(source.reg)
                                           : finder.load(source.reg, source.number);
}

}  // namespace

std::vector<GlobalStore> find_global_stores(CodeImage& code, AddressRange function,
                                            const std::function<CallKind(Address)>& kind_of,
                                            const std::function<Address(Address)>& load) {
  StoreFinder finder;
  for (const x86::Instruction& each : x86::decode_all(code, function)) {
    const x86::Operand& target = each.first;
    const auto result = result_of(finder, each, each.slot == 0 ? 0 : load(each.slot));
    if (each.op == x86::Op::kMove && target.kind == x86::Operand::kMemory)
      finder.store(target.reg, target.number, result);
    for (int reg = 0; reg < OCS_GENERAL_REGISTERS; reg++) {
      if (each.writes(reg)) finder.in(reg) = target.is(reg) ? result : StoreFinder::Content{};
    }
    if (each.op == x86::Op::kCall) finder.call(each.range.end, kind_of(each.range.end));
  }
  return std::move(finder.stores);
}

}  // namespace ocs::arch
