// OCaml's CFI for arm64 is wrong in every prologue, and elsewhere too. So all unwind rules for
// OCaml functions and for the runtime's assembly are derived from the machine code.
#include "symbolizer/arch/arch.h"
#include "symbolizer/arch/arm64/frame_analyser.h"

namespace ocs::arch {
namespace {

using arm64::Instruction;
using arm64::Op;

// The OCaml runtime's assembly is about 3 KB in all, so it is within kAssemblyReach of any part.
constexpr Address kAssemblyReach = 4096;
// An OCaml function's stub that grows the stack lies before it, and takes at most kStackStubBytes.
constexpr Address kStackStubBytes = 24;

// Tells OCaml functions from C: only they raise, or have CFI that puts the return address on the
// stack before the store has run.
bool is_compiled_ocaml(std::span<const Instruction> body, const Rows& rows) {
  for (std::size_t i = 0; i + 1 < body.size(); i++) {
    const Instruction& each = body[i];
    if (arm64::is_raise(each.word, body[i + 1].word)) return true;
    if (each.op != Op::kStore || each.registers[0] != OCS_X30 || each.base != OCS_SP) continue;
    const Rule& rule = rows.at(each.address);
    return is_plain(rule) && rule.return_register == OCS_PC &&
           rule.offset + rule.return_slot == each.number;
  }
  return false;
}

// Tells the runtime's assembly from C: it reads Caml_state through x28 without first saving x28.
bool is_hand_written(std::span<const Instruction> body) {
  for (const Instruction& each : body) {
    if (each.op == Op::kStore && each.base == OCS_SP && each.registers[1] == OCS_X28) return false;
    if (each.base == OCS_X28 && (each.op == Op::kLoad || each.op == Op::kStore)) return true;
  }
  return false;
}

}  // namespace

std::vector<Patch> repair_functions(CodeImage& code, const Cfi& cfi) {
  std::vector<Patch> patches;
  Address previous_end = 0;
  for (const AddressRange& function : cfi.functions) {
    const Address before =
        std::min(function.start - std::exchange(previous_end, function.end), kStackStubBytes);
    if (!is_compiled_ocaml(arm64::decode_all(code, function), cfi.rows)) continue;
    const arm64::FrameAnalysis analysis = arm64::analyse_frames(
        code, {function.start - before, function.end}, function.start, cfi.rows);
    patches.insert(patches.end(), analysis.patches.begin(), analysis.patches.end());
  }
  return patches;
}

std::vector<Patch> repair_runtime(CodeImage& code, const Cfi& cfi, Address landmark,
                                  AddressRange compiled_code) {
  std::vector<Patch> patches;
  for (const AddressRange& function : cfi.functions) {
    const bool compiled = function.end > compiled_code.start && function.start < compiled_code.end;
    if (landmark == 0 || compiled || function.start + kAssemblyReach < landmark ||
        function.end > landmark + kAssemblyReach)
      continue;
    if (!patches.empty() && function.start < patches.back().range.end) continue;
    const bool enters_ocaml = function.contains(landmark);
    if (!enters_ocaml && !is_hand_written(arm64::decode_all(code, function))) continue;
    // The CFI lists the exception handler of `caml_start_program` as a separate function, just
    // after it.
    const AddressRange* handler =
        enters_ocaml ? find_function(cfi.functions, function.end) : nullptr;
    const AddressRange range{function.start, handler != nullptr ? handler->end : function.end};
    for (Patch& patch : arm64::analyse_frames(code, range, function.start, cfi.rows).patches) {
      if (enters_ocaml && patch.rule.kind == OCS_RULE_RETURN) patch.rule.kind = OCS_RULE_CALLBACK;
      patches.push_back(patch);
    }
  }
  return patches;
}

}  // namespace ocs::arch
