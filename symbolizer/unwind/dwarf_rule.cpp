#include "symbolizer/unwind/dwarf_rule.h"

#include <dwarf.h>

#include <array>
#include <span>

#include "symbolizer/unwind/value.h"

namespace ocs {
namespace {

constexpr int kCfa = -1;

bool is_base_register(const Dwarf_Op& operation) {
  return operation.atom >= DW_OP_breg0 && operation.atom < DW_OP_breg0 + int{OCS_GENERAL_REGISTERS};
}

// Converts a DWARF expression to a `Value`, whose base may be kCfa, if it has a form that fits.
std::optional<Value> evaluate(std::span<const Dwarf_Op> operations) {
  if (operations.empty()) return std::nullopt;
  // libdw starts a register's expression with the CFA, whether or not it is used.
  if (operations.size() > 1 && operations[0].atom == DW_OP_call_frame_cfa &&
      is_base_register(operations[1])) {
    operations = operations.subspan(1);
  }
  const Dwarf_Op& first = operations.front();
  Value value;
  if (first.atom == DW_OP_call_frame_cfa) {
    value.base = kCfa;
  } else if (is_base_register(first)) {
    value = Value{first.atom - DW_OP_breg0}.plus(first.number);
  } else if ((first.atom == DW_OP_bregx || first.atom == DW_OP_regx) &&
             first.number < OCS_GENERAL_REGISTERS) {
    value = Value{static_cast<int>(first.number)}.plus(first.number2);
  } else {
    return std::nullopt;
  }
  for (const Dwarf_Op& operation : operations.subspan(1)) {
    if (operation.atom == DW_OP_plus_uconst) {
      value = value.plus(operation.number);
    } else if (operation.atom == DW_OP_deref) {
      value = value.loaded();
    } else {
      return std::nullopt;
    }
  }
  return value;
}

// Where the CFI says that one of the caller's registers is kept.
struct Place {
  enum Kind { kUndefined, kUnchanged, kRegister, kMemory, kOther } kind;
  Value where{};
};

Place find_register(Dwarf_Frame* row, int number) {
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(row, number, storage.data(), &operations, &count) != 0)
    return {Place::kOther};
  if (count == 0) return {operations == nullptr ? Place::kUnchanged : Place::kUndefined};
  const auto where = evaluate({operations, count});
  if (!where || !where->loads.empty()) return {Place::kOther};
  return {operations[0].atom == DW_OP_regx ? Place::kRegister : Place::kMemory, *where};
}

// If calls push no return address, as on arm64, a function can save it anywhere in its frame.
bool is_return_slot(std::int64_t offset) {
  return OCS_CALL_PUSHES == 0 ? saved_at(offset) < 0 : offset == -OCS_CALL_PUSHES;
}

void add_saved_registers(Dwarf_Frame* row, Rule& rule) {
  const int slot_base = rule.kind == OCS_RULE_REALIGNED ? int{OCS_FRAME_POINTER} : kCfa;
  for (int i = 0; i < OCS_TRACKED_REGISTERS; i++) {
    const Place place = find_register(row, ocs_tracked_register(i));
    // libdw reports rbx as undefined wherever the CFI does not mention it, so undefined is
    // unchanged.
    if (place.kind == Place::kUnchanged || place.kind == Place::kUndefined) continue;
    const bool in_slot = place.kind == Place::kMemory && place.where.base == slot_base;
    rule.saved[i] = in_slot ? saved_at(place.where.offset) : std::int32_t{OCS_CLOBBERED};
  }
}

}  // namespace

Rule translate_row(Dwarf_Frame* row) {
  const Place return_address = find_register(row, OCS_RETURN_REGISTER);
  if (return_address.kind == Place::kUndefined) return make_rule(OCS_RULE_ROOT);

  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(row, &operations, &count) != 0) return kNoRule;
  const auto cfa = evaluate({operations, count});
  if (!cfa) return kNoRule;
  // A signal frame is recognised by its CFA expression, as OCaml's runtime sets the CFI's signal
  // flag on ordinary functions.
  if (*cfa == Value{OCS_SP}.plus(OCS_SIGNAL_SP).loaded()) return make_rule(OCS_RULE_SIGNAL);
  auto rule = rule_for_cfa(*cfa);
  if (!rule) return kNoRule;

  const Value& where = return_address.where;
  if (return_address.kind == Place::kRegister) {
    // `vfork` only moves its return address to a register, and can be unwound. `longjmp` and
    // `setcontext` replace the stack as well.
    if (rule->base != OCS_SP) return kOverwritten;
    rule->return_register = static_cast<std::uint8_t>(where.base);
  } else if (return_address.kind == Place::kUnchanged && OCS_CALL_PUSHES == 0) {
    rule->return_register = OCS_RETURN_REGISTER;
  } else if (return_address.kind == Place::kMemory && where.base == kCfa &&
             is_return_slot(where.offset)) {
    rule->return_slot = saved_at(where.offset);
  } else {
    return kNoRule;
  }
  const Place frame_pointer = find_register(row, OCS_FRAME_POINTER);
  if (frame_pointer.kind == Place::kMemory && frame_pointer.where.base == OCS_FRAME_POINTER) {
    // GCC leaves rules based on the frame pointer in force to the end of a function that realigns
    // its stack. While the CFA is in a scratch register, the other registers may or may not be
    // restored.
    if (rule->base == OCS_SP) return *rule;
    if (rule->base == OCS_FRAME_POINTER) rule->kind = OCS_RULE_REALIGNED;
  }
  add_saved_registers(row, *rule);
  return *rule;
}

}  // namespace ocs
