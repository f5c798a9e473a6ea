#include "symbolizer/arch/arm64/frame_state.h"

#include <algorithm>

#include "symbolizer/unwind/value.h"

namespace ocs::arm64 {
namespace {

constexpr Term kCfa{OCS_SP};
constexpr Term kReturnAddress{OCS_X30};
constexpr int kHandlerRegister = OCS_X26;
constexpr std::size_t kMaxStored = 32;

// The origin of a value that an instruction produces. The 2^62 keeps it distinct from the register
// numbers, which are origins too, as code can start at address 0.
Term result_of(Address instruction, std::size_t index) {
  return {(Address{1} << 62) + instruction + index};
}

// Whether a stored value could matter later: to an unwind rule, or as an exception handler.
bool is_worth_keeping(Term value) {
  return value.origin == kCfa.origin || value.origin == Term::kAbsolute ||
         value == kReturnAddress ||
         (value.origin < OCS_GENERAL_REGISTERS && tracked_index(static_cast<int>(value.origin)));
}

}  // namespace

FrameState::FrameState() {
  for (std::size_t reg = 0; reg < registers_.size(); reg++) registers_.at(reg) = {reg};
}

void FrameState::set(int reg, Term value) {
  if (reg == kNoRegister) return;
  registers_.at(static_cast<std::size_t>(reg)) = value;
  if (reg != OCS_SP) return;
  // A signal handler can overwrite what is below the stack pointer.
  std::erase_if(memory_, [&](const Stored& stored) {
    return stored.address.origin == value.origin && stored.address.offset < value.offset;
  });
}

std::optional<Term> FrameState::load(Term address) const {
  const auto found = std::ranges::find(memory_, address, &Stored::address);
  return found == memory_.end() ? std::nullopt : std::optional(found->value);
}

// Addresses with different symbolic origins are assumed not to alias, as correct code never
// overwrites the registers that it has saved.
void FrameState::store(Term address, std::int64_t bytes, Term value) {
  std::erase_if(memory_, [&](const Stored& stored) {
    const std::int64_t distance = stored.address.offset - address.offset;
    return stored.address.origin == address.origin && distance > -8 && distance < bytes;
  });
  if (address.is_known() && bytes == 8 && is_worth_keeping(value) && memory_.size() < kMaxStored)
    memory_.push_back({address, value});
}

void FrameState::transfer(const Instruction& instruction) {
  const Term base = in(instruction.base);
  // The second register of an `ldp` or `stp` can be the zero register, so test the opcode for a
  // pair.
  const bool is_pair = (instruction.word & 0x3a000000) == 0x28000000;
  const std::int64_t each = instruction.bytes / (is_pair ? 2 : 1);
  for (std::size_t i = 0; i < (is_pair ? 2U : 1U); i++) {
    const int reg = instruction.registers.at(i);
    const Term address = base.plus(instruction.number + static_cast<std::int64_t>(i) * each);
    if (instruction.op == Op::kStore) {
      store(address, each, reg == kNoRegister ? Term() : in(reg));
    } else {
      const std::optional<Term> known = each == 8 ? load(address) : std::nullopt;
      set(reg, known.value_or(result_of(instruction.address, i)));
    }
  }
  if (instruction.advance != 0) set(instruction.base, base.plus(instruction.advance));
}

void FrameState::call() {
  std::fill_n(registers_.begin(), OCS_X19, Term());
  set(OCS_X30, {});
  // Only a callee on another stack is surely C, which preserves x19 to x28. OCaml code and its
  // runtime preserve only x29.
  for (int reg = OCS_X19; reg < OCS_X29 && in(OCS_SP).origin == kCfa.origin; reg++) {
    if (reg != kHandlerRegister && in(reg).origin == kCfa.origin) set(reg, {});
  }
}

void FrameState::apply(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kAdd:
      return set(instruction.registers[0], in(instruction.base).plus(instruction.number));
    case Op::kAddress:
      return set(instruction.registers[0],
                 {Term::kAbsolute, static_cast<std::int64_t>(instruction.target)});
    case Op::kLoad:
    case Op::kStore:
      return transfer(instruction);
    case Op::kCall:
      return call();
    default:
      for (const int reg : instruction.registers) set(reg, {});
  }
}

bool FrameState::merge(const FrameState& other) {
  bool changed = std::erase_if(memory_, [&](const Stored& stored) {
                   return other.load(stored.address) != stored.value;
                 }) != 0;
  for (std::size_t reg = 0; reg < registers_.size(); reg++) {
    Term& value = registers_.at(reg);
    if (!value.is_known() || (value == other.registers_.at(reg) && kind_ == other.kind_)) continue;
    value = {};
    changed = true;
  }
  return changed;
}

void FrameState::start_frame(int reg, ocs_rule_kind kind) {
  *this = {};
  set(OCS_SP, {});
  set(OCS_X30, {});
  set(reg, kCfa.plus(-16));
  store(kCfa.plus(-8), 8, kReturnAddress);
  if (kind == OCS_RULE_RETURN) store(kCfa.plus(-16), 8, {OCS_X29});
  kind_ = kind;
}

void FrameState::enter_fiber(const Rule& rule, Address address) {
  const Term parent = result_of(address, 0);
  memory_.push_back({in(OCS_SP).plus(rule.load_offset), parent});
  memory_.push_back({parent, kCfa.plus(-rule.offset)});
  // A fiber can be resumed under another parent, while x29 still points into the old parent's
  // stack.
  set(OCS_X29, {});
}

Address FrameState::handler() const {
  if (!in(OCS_SP).is_known() || in(OCS_SP) != in(kHandlerRegister)) return 0;
  const std::optional<Term> code = load(in(OCS_SP).plus(8));
  return code && code->origin == Term::kAbsolute ? static_cast<Address>(code->offset) : 0;
}

// Returns the state at the start of an exception handler. A raise can come from any call, and pops
// the handler's two words.
FrameState FrameState::in_handler() const {
  FrameState state = *this;
  state.call();
  state.set(kHandlerRegister, {});
  state.set(OCS_SP, in(OCS_SP).plus(16));
  return state;
}

bool FrameState::can_return_through(int reg) const {
  return reg != kNoRegister && in(reg) == kReturnAddress && in(OCS_SP) == kCfa;
}

std::optional<Rule> FrameState::find_cfa(int base, int loads) const {
  const Term& start = in(base);
  if (loads == 0)
    return start.origin == kCfa.origin ? rule_for_cfa({base, {}, -start.offset}) : std::nullopt;
  for (const auto& [address, first] : memory_) {
    if (address.origin != start.origin) continue;
    const std::optional<Term> last = loads == 1 ? first : load(first);
    if (!last || last->origin != kCfa.origin) continue;
    Value cfa{base, {address.offset - start.offset}, -last->offset};
    if (loads == 2) cfa.loads.push_back(0);
    return rule_for_cfa(cfa);
  }
  return std::nullopt;
}

// Chooses the CFA's base register. sp is preferred, as a fiber can move during a call and leave x29
// stale. Registers that unwinding does not restore come last, as only the innermost frame has them.
std::optional<Rule> FrameState::find_cfa() const {
  for (const int base : {OCS_SP, OCS_X21, OCS_X19, OCS_X29}) {
    for (int loads = 0; loads <= 2; loads++) {
      if (const auto rule = find_cfa(base, loads)) return rule;
    }
  }
  for (int loads = 0; loads <= 2; loads++) {
    for (int reg = OCS_X30; reg >= 0; reg--) {
      if (const auto rule = find_cfa(reg, loads)) return rule;
    }
  }
  return std::nullopt;
}

std::optional<std::int32_t> FrameState::find_slot(Term value) const {
  for (const Stored& stored : memory_) {
    if (stored.value == value && stored.address.origin == kCfa.origin &&
        saved_at(stored.address.offset) < 0)
      return saved_at(stored.address.offset);
  }
  return std::nullopt;
}

Rule FrameState::rule() const {
  Rule lost = kFunctionEntry;
  lost.kind = OCS_RULE_OVERWRITTEN;
  std::optional<Rule> rule = find_cfa();
  if (!rule) return lost;
  rule->kind = static_cast<std::uint8_t>(kind_);
  if (const auto slot = find_slot(kReturnAddress)) {
    rule->return_slot = *slot;
  } else if (in(OCS_X19) == kReturnAddress) {
    rule->return_register = OCS_X19;
  } else {
    const auto holder = std::find(registers_.rbegin(), registers_.rend(), kReturnAddress);
    if (holder == registers_.rend()) return lost;
    rule->return_register = static_cast<std::uint8_t>(registers_.rend() - holder - 1);
  }
  for (int i = 0; i < OCS_TRACKED_REGISTERS; i++) {
    const int reg = ocs_tracked_register(i);
    const Term original{static_cast<Address>(reg)};
    rule->saved[i] =
        find_slot(original).value_or(in(reg) == original ? OCS_UNCHANGED : OCS_CLOBBERED);
  }
  return *rule;
}

}  // namespace ocs::arm64
