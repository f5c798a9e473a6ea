// Recognises the x86-64 instruction sequences that matter to symbolisation and to breakpoints.
#include <algorithm>
#include <array>
#include <map>

#include "symbolizer/arch/arch.h"
#include "symbolizer/arch/x86_64/instruction.h"

namespace ocs::arch {

bool allocates_tag(CodeImage& code, AddressRange function, std::int64_t tag) {
  return std::ranges::any_of(x86::decode_all(code, function), [&](const x86::Instruction& store) {
    return store.op == x86::Op::kMove && store.first.number == -8 &&
           store.second.kind == x86::Operand::kConstant && (store.second.number & 0xff) == tag;
  });
}

std::optional<Address> follow_jump(CodeImage& code, Address address) {
  const auto instruction = x86::decode(code, address);
  if (!instruction) return std::nullopt;
  return instruction->op == x86::Op::kJump ? instruction->target : address;
}

Address find_call_target(CodeImage& code, Address return_address) {
  constexpr Address kDirectCallBytes = 5;
  const auto call = x86::decode(code, return_address - kDirectCallBytes);
  return call && call->op == x86::Op::kCall && call->range.end == return_address ? call->target : 0;
}

bool is_straight_line(CodeImage& code, AddressRange function, AddressRange range) {
  return std::ranges::none_of(x86::decode_all(code, function), [&](const x86::Instruction& each) {
    const bool jumps = each.op == x86::Op::kJump || each.op == x86::Op::kBranch;
    const bool enters = jumps && each.target != range.start && range.contains(each.target);
    return enters || (range.contains(each.range.start) &&
                      (jumps || each.op == x86::Op::kCall || !each.falls_through()));
  });
}

Address find_only_return(CodeImage& code, const Symbols& symbols, AddressRange function) {
  for (int round = 0; round < 2; round++) {
    std::vector<x86::Instruction> exits = x86::decode_all(code, function);
    std::erase_if(exits, [&](const x86::Instruction& each) {
      return each.op != x86::Op::kReturn &&
             (each.op != x86::Op::kJump || function.contains(each.target));
    });
    if (exits.size() != 1) break;
    if (exits[0].op == x86::Op::kReturn) return exits[0].range.start;
    // Follow a tail call only to a global function, as the GC may allocate through a static one
    // too.
    const std::optional<Symbol> callee = symbols.preceding(exits[0].target);
    if (!callee || callee->range.start != exits[0].target || !callee->global) break;
    function = callee->range;
  }
  return 0;
}

std::vector<Address> find_references(CodeImage& code, AddressRange function) {
  std::vector<Address> addresses;
  for (const x86::Instruction& each : x86::decode_all(code, function)) {
    for (const Address address : {each.slot, each.pointer, each.target}) {
      if (address != 0) addresses.push_back(address);
    }
  }
  return addresses;
}

std::optional<GlobalArray> find_global_array(CodeImage& code, AddressRange function) {
  std::map<int, Address> loaded_from;
  for (const x86::Instruction& each : x86::decode_all(code, function)) {
    const x86::Operand& target = each.first;
    if (each.op == x86::Op::kMove && target.kind == x86::Operand::kElement &&
        loaded_from.contains(target.reg) && loaded_from.contains(target.index))
      return GlobalArray{loaded_from.at(target.reg), loaded_from.at(target.index)};
    std::erase_if(loaded_from, [&](const auto& entry) {
      return each.writes(entry.first) || each.op == x86::Op::kCall || !each.falls_through();
    });
    if (each.slot != 0 && target.kind == x86::Operand::kRegister)
      loaded_from[target.reg] = each.slot;
  }
  return std::nullopt;
}

// A spin loop spends nearly all its time in `pause`, so a sample lands on that or just after it.
bool is_spinning(CodeImage& code, Address address) {
  constexpr Address kPauseBytes = 2;
  return std::ranges::any_of(std::array{address, address - kPauseBytes}, [&](Address start) {
    const auto instruction = x86::decode(code, start);
    return instruction && instruction->op == x86::Op::kPause;
  });
}

}  // namespace ocs::arch
