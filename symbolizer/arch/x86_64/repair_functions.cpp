#include <map>
#include <set>

#include "symbolizer/arch/arch.h"
#include "symbolizer/arch/x86_64/frame_analyser.h"

namespace ocs::arch {
namespace {

using x86::Instruction;
using x86::Op;

// A byte search for the instructions around which OCaml's CFI can be wrong. Few functions have
// them, and decoding all of coqc would take longer than reading its CFI.
bool may_need_repair(Bytes bytes) {
  std::uint32_t last_three = 0;
  for (const std::byte byte : bytes) {
    last_three = (last_three << 8 | std::to_integer<std::uint32_t>(byte)) & 0xffffff;
    // The patterns are summed without branches, which would often be mispredicted. In order:
    // - `mov n(%r14),%rsp` or its reverse, in a raise or a try;
    // - `mov %r14,%rsp`, in a raise before OCaml 4.10;
    // - `mov %rsp,%r14`, in a try before OCaml 4.10;
    // - `push %rbp; mov`, which sets up a frame pointer;
    // - `pop %r10; jmp`, after growing the stack.
    int signs = 0;
    signs += static_cast<int>((last_three | 0x000200) == 0x498b66);
    signs += static_cast<int>(last_three == 0x4c89f4);
    signs += static_cast<int>(last_three == 0x4989e6);
    signs += static_cast<int>(last_three == 0x554889);
    signs += static_cast<int>((last_three | 0x000002) == 0x415aeb);
    if (signs != 0) return true;
  }
  return false;
}

// OCaml puts the calls for a GC, a bounds error and stack growth in stubs after the function's
// body, where the CFI describes its usual frame. A stub really has the frame of the branch to it,
// which may have open handlers or not be built yet. A stub that different frames share gets no
// rule.
void repair_stubs(x86::FrameAnalyser& analyser, std::span<const Instruction> body,
                  const Rows& rows) {
  std::multimap<Address, Address> branches;  // `branches` maps each target to its branches.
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
      analyser.analyse(target, {rows.at(source)}, in_stub);
  }
}

void repair_function(x86::FrameAnalyser& analyser, CodeImage& code, AddressRange function,
                     const Rows& rows) {
  const std::vector<Instruction> body = x86::decode_all(code, function);
  repair_stubs(analyser, body, rows);
  for (std::size_t i = 0; i + 1 < body.size(); i++) {
    const Instruction& instruction = body[i];
    const Instruction& next = body[i + 1];
    if (x86::is_raise(code, instruction)) {
      int steps = 0;
      const auto until_jump = [&](const Instruction& from, Address) {
        return from.target == 0 && steps++ < 4;
      };
      analyser.analyse(next.range.start, {make_rule(OCS_RULE_HANDLER, 16)}, until_jump);
    } else if (instruction.op == Op::kPop && instruction.first.is(OCS_RBP) &&
               !next.falls_through()) {
      const Rule& rule = rows.at(next.range.start);
      if (is_plain(rule) && rule.offset == 16 && rows.at(instruction.range.start).offset == 16) {
        analyser.assign(next, kFunctionEntry);
      }
    }
  }
}

}  // namespace

std::vector<Patch> repair_functions(CodeImage& code, const Cfi& cfi) {
  x86::FrameAnalyser analyser(code);
  for (const AddressRange& function : cfi.functions) {
    if (may_need_repair(code.at(function.start, function.size())))
      repair_function(analyser, code, function, cfi.rows);
  }
  return analyser.patches();
}

}  // namespace ocs::arch
