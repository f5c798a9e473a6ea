#include <map>
#include <set>

#include "symbolizer/arch/arch.h"
#include "symbolizer/arch/x86_64/tracer.h"

namespace ocs::arch {
namespace {

using x86::Instruction;
using x86::Op;

// Decoding all of coqc would take longer than reading its CFI, and few functions have a fault.
bool may_need_repair(Bytes bytes) {
  std::uint32_t last_three = 0;
  for (const std::byte byte : bytes) {
    last_three = (last_three << 8 | std::to_integer<std::uint32_t>(byte)) & 0xffffff;
    // Without branches, which would be mispredicted all the time.
    int signs = 0;
    signs += static_cast<int>((last_three | 0x000200) ==
                              0x498b66);                // mov n(%r14),%rsp and back: raise, try
    signs += static_cast<int>(last_three == 0x4c89f4);  // mov %r14,%rsp: a raise before 4.10
    signs += static_cast<int>(last_three == 0x4989e6);  // mov %rsp,%r14: a try before 4.10
    signs += static_cast<int>(last_three == 0x554889);  // push %rbp; mov: a frame pointer
    signs += static_cast<int>((last_three | 0x000002) == 0x415aeb);  // pop %r10; jmp: stack growth
    if (signs != 0) return true;
  }
  return false;
}

// The calls to the collector, to the bounds error and for more stack are placed after the
// function's body, where the CFI describes its usual frame. They run with the frame of the branch
// to them, which may have open handlers or not be built yet. A bounds stub that several such frames
// share has no rule.
void repair_stubs(x86::Tracer& tracer, std::span<const Instruction> body, const Rows& rows) {
  std::multimap<Address, Address> branches;  // From the target.
  for (const Instruction& instruction : body) {
    if (instruction.op != Op::kCall && instruction.target > instruction.range.start &&
        instruction.target < body.back().range.end) {
      branches.emplace(instruction.target, instruction.range.start);
    }
  }
  std::set<Address> stubs;
  for (const auto& [target, source] : branches) {
    const Rule& from = rows.at(source);
    const Rule& to = rows.at(target);
    if (is_plain(from) && is_plain(to) && from.offset != to.offset) stubs.insert(target);
  }
  const auto in_stub = [&](const Instruction& from, Address to) {
    return to == from.range.end && to < body.back().range.end && !branches.contains(to);
  };
  for (const auto& [target, source] : branches) {
    if (stubs.contains(target) && is_plain(rows.at(source)))
      tracer.trace(target, {rows.at(source)}, in_stub);
  }
}

void repair_function(x86::Tracer& tracer, CodeImage& code, AddressRange function,
                     const Rows& rows) {
  const std::vector<Instruction> body = x86::decode_all(code, function);
  repair_stubs(tracer, body, rows);
  for (std::size_t i = 0; i + 1 < body.size(); i++) {
    const Instruction& instruction = body[i];
    const Instruction& next = body[i + 1];
    if (x86::is_raise(code, instruction)) {
      int steps = 0;
      const auto until_jump = [&](const Instruction& from, Address) {
        return from.target == 0 && steps++ < 4;
      };
      tracer.trace(next.range.start, {make_rule(OCS_RULE_HANDLER, 16)}, until_jump);
    } else if (instruction.op == Op::kPop && instruction.first.is(OCS_RBP) &&
               !next.falls_through()) {
      const Rule& rule = rows.at(next.range.start);
      if (is_plain(rule) && rule.offset == 16 && rows.at(instruction.range.start).offset == 16) {
        tracer.assign(next, kFunctionEntry);
      }
    }
  }
}

}  // namespace

std::vector<Patch> repair_functions(CodeImage& code, const Cfi& cfi) {
  x86::Tracer tracer(code);
  for (const AddressRange& function : cfi.functions) {
    if (may_need_repair(code.at(function.start, function.size())))
      repair_function(tracer, code, function, cfi.rows);
  }
  return tracer.patches();
}

}  // namespace ocs::arch
