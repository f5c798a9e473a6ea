#include "symbolizer/arch/arch.h"
#include "symbolizer/arch/x86_64/look_ahead.h"

namespace ocs::arch {
namespace {

using x86::Instruction;
using x86::Op;

// The OCaml runtime's assembly is about 3 KB in all, so all of it is within kReach of any part.
constexpr std::uint64_t kReach = 4096;

struct Routine {
  AddressRange range;
  std::vector<Instruction> body;
};

// Whether a function is part of the OCaml runtime's assembly: it is `caml_start_program`, jumps
// into that, or changes rsp in a way that no C compiler's output does.
bool is_hand_written(const Routine& routine, const Rows& rows, AddressRange start_program) {
  bool found = routine.range.start == start_program.start;
  for (const Instruction& instruction : routine.body) {
    const Rule& rule = rows.at(instruction.range.start);
    if (rule.base == OCS_RBP && (rule.loads == 0 || rule.kind == OCS_RULE_REALIGNED)) return false;
    const bool moves_rsp =
        instruction.writes(OCS_SP) && instruction.op != Op::kCall && instruction.falls_through();
    const bool unannounced = compare(rule, rows.at(instruction.range.end)) == 0;
    found |= moves_rsp && (instruction.op == Op::kMove || unannounced);
    found |= instruction.op == Op::kJump && start_program.contains(instruction.target);
  }
  return found;
}

// Chooses the unwind rule for an instruction after a stack switch in the runtime. The CFI there is
// right at a call, and wherever its base register is not rsp, but not where an exception lands
// after the call.
Rule rule_after_switch(CodeImage& code, const Instruction& instruction, const Rule& stated,
                       AddressRange assembly, const x86::FrameAnalyser& analyser) {
  if (instruction.op == Op::kCall && !is_plain(stated)) return stated;
  if (const auto rule = x86::look_ahead(code, instruction.range.start, assembly, analyser))
    return *rule;
  const bool copies_rsp = instruction.op == Op::kMove && instruction.second.is(OCS_SP) &&
                          stated.loads == 1 && tracked_index(instruction.first.reg).has_value();
  return stated.base != OCS_SP || copies_rsp ? stated : kOverwritten;
}

}  // namespace

std::vector<Patch> repair_runtime(CodeImage& code, const Cfi& cfi, Address landmark,
                                  AddressRange compiled_code) {
  const AddressRange* start_program = find_function(cfi.functions, landmark);
  if (start_program == nullptr) return {};
  std::vector<Routine> routines;
  for (const AddressRange& function : cfi.functions) {
    const bool compiled = function.end > compiled_code.start && function.start < compiled_code.end;
    if (compiled || function.start + kReach < landmark || function.end > landmark + kReach)
      continue;
    Routine routine{function, x86::decode_all(code, function)};
    if (is_hand_written(routine, cfi.rows, *start_program)) routines.push_back(std::move(routine));
  }
  if (routines.empty()) return {};

  x86::FrameAnalyser analyser(code);
  const auto analyse = [&](const Routine& routine, Address start, const Rule& rule) {
    analyser.analyse(start, {rule},
                     [&](const Instruction&, Address to) { return routine.range.contains(to); });
  };
  for (const Routine& routine : routines) analyse(routine, routine.range.start, kFunctionEntry);

  const AddressRange assembly{routines.front().range.start, routines.back().range.end};
  for (const Routine& routine : routines) {
    Rule stated = kNoRule;
    for (const Instruction& instruction : routine.body) {
      const Address address = instruction.range.start;
      // `caml_c_call_stack_args` adjusts the offset of a CFA expression. That is not valid DWARF,
      // so libdw gives no more rows, but the last expression stays true.
      if (cfi.rows.at(address).kind != OCS_RULE_NONE || stated.base == OCS_SP)
        stated = cfi.rows.at(address);
      if (analyser.rule_at(address) != nullptr) continue;
      const Rule rule = rule_after_switch(code, instruction, stated, assembly, analyser);
      if (is_plain(rule) || x86::is_raise(code, instruction)) {
        analyse(routine, address, rule);
      } else {
        analyser.assign(instruction, rule);
      }
    }
  }

  std::vector<Patch> patches = analyser.patches();
  for (auto& [range, rule] : patches) {
    // Only the entry from C into OCaml saves C's rbx, which identifies the frame of a callback.
    const auto rbx = rule.saved[*tracked_index(OCS_RBX)];
    if (rule.kind == OCS_RULE_RETURN && rbx == -16) rule.kind = OCS_RULE_CALLBACK;
  }
  return patches;
}

}  // namespace ocs::arch
