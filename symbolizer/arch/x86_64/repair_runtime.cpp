#include "symbolizer/arch/arch.h"
#include "symbolizer/arch/x86_64/look_ahead.h"

namespace ocs::arch {
namespace {

using x86::Instruction;
using x86::Op;

// The runtime's assembly is about 3 KB in all.
constexpr std::uint64_t kReach = 4096;

struct Routine {
  AddressRange range;
  std::vector<Instruction> body;
};

// Whether a function near the landmark does what no C compiler's output does.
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

// The CFI of a stack switch is right at its call, and wherever it rests on a register other than
// rsp. It is not right for an exception that lands after that call.
Rule rule_after_switch(CodeImage& code, const Instruction& instruction, const Rule& stated,
                       AddressRange assembly, const x86::Tracer& tracer) {
  if (instruction.op == Op::kCall && !is_plain(stated)) return stated;
  if (const auto rule = x86::look_ahead(code, instruction.range.start, assembly, tracer))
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

  x86::Tracer tracer(code);
  const auto trace = [&](const Routine& routine, Address start, const Rule& rule) {
    tracer.trace(start, {rule},
                 [&](const Instruction&, Address to) { return routine.range.contains(to); });
  };
  for (const Routine& routine : routines) trace(routine, routine.range.start, kFunctionEntry);

  const AddressRange assembly{routines.front().range.start, routines.back().range.end};
  for (const Routine& routine : routines) {
    Rule stated = kNoRule;
    for (const Instruction& instruction : routine.body) {
      const Address address = instruction.range.start;
      // caml_c_call_stack_args adjusts the offset of an expression. That is not valid DWARF, so
      // libdw gives no more rows, while the expression goes on being true.
      if (cfi.rows.at(address).kind != OCS_RULE_NONE || stated.base == OCS_SP)
        stated = cfi.rows.at(address);
      if (tracer.rule_at(address) != nullptr) continue;
      const Rule rule = rule_after_switch(code, instruction, stated, assembly, tracer);
      if (is_plain(rule) || x86::is_raise(code, instruction)) {
        trace(routine, address, rule);
      } else {
        tracer.assign(instruction, rule);
      }
    }
  }

  std::vector<Patch> patches = tracer.patches();
  for (auto& [range, rule] : patches) {
    // Only the way in from C saves C's registers.
    const auto rbx = rule.saved[*tracked_index(OCS_RBX)];
    if (rule.kind == OCS_RULE_RETURN && rbx == -16) rule.kind = OCS_RULE_CALLBACK;
  }
  return patches;
}

}  // namespace ocs::arch
