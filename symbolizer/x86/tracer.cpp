#include "symbolizer/x86/tracer.h"

#include <utility>

namespace ocs::x86 {
namespace {

constexpr std::int64_t kMaxFrameBytes = 1 << 24;
constexpr std::size_t kMaxInstructions = 1 << 20;

struct State {
  Rule rule;
  // A tracked register that holds an earlier rsp, and the CFA's offset from it.
  int copy = kNoRegister;
  std::int32_t copy_offset = 0;
};

bool follows_rsp(const Rule& rule) { return rule.base == OCS_RSP; }

void move_rsp(State& state, std::int64_t bytes) {
  if (!follows_rsp(state.rule)) return;
  const std::int64_t offset = state.rule.offset - bytes;
  if (std::abs(offset) > kMaxFrameBytes) {
    state.rule = kOverwritten;
  } else {
    state.rule.offset = static_cast<std::int32_t>(offset);
  }
}

void clobber(State& state, int reg) {
  if (state.copy == reg) state.copy = kNoRegister;
  if (state.rule.base == reg) state.rule = kOverwritten;
  const auto index = tracked_index(reg);
  if (index && state.rule.saved[*index] == OCS_UNCHANGED) state.rule.saved[*index] = OCS_CLOBBERED;
}

void push(State& state, const Operand& operand) {
  move_rsp(state, -8);
  const auto index = tracked_index(operand.kind == Operand::kRegister ? operand.reg : kNoRegister);
  if (index && follows_rsp(state.rule) && state.rule.saved[*index] == OCS_UNCHANGED) {
    state.rule.saved[*index] = saved_at(-state.rule.offset);
  }
}

void pop(State& state, const Operand& operand) {
  if (operand.kind == Operand::kRegister) {
    clobber(state, operand.reg);
    const auto index = tracked_index(operand.reg);
    if (index && state.rule.saved[*index] == -state.rule.offset)
      state.rule.saved[*index] = OCS_UNCHANGED;
  }
  move_rsp(state, 8);
}

bool rebase(State& state, int reg) {
  if (state.copy == kNoRegister) return false;
  state.rule.base = static_cast<std::uint8_t>(reg);
  state.rule.offset = state.copy_offset;
  return true;
}

// The effect of an instruction that names rsp as its destination.
bool set_rsp(State& state, const Instruction& instruction, CodeImage& code) {
  const Operand& source = instruction.second;
  if (instruction.op == Op::kAdd || (instruction.op == Op::kLea && source.reg == OCS_RSP)) {
    move_rsp(state, source.number);
    return true;
  }
  if (is_raise(code, instruction)) {
    state = {make_rule(OCS_RULE_HANDLER, 16)};
    return true;
  }
  if (instruction.op == Op::kMove && source.is(state.copy)) return rebase(state, OCS_RSP);
  // A frame pointer survives arithmetic on rsp, but says nothing about another stack.
  return !(instruction.op == Op::kMove && state.copy == OCS_RBP) && rebase(state, state.copy);
}

// Returns false if the state after the instruction is unknown.
bool execute(State& state, const Instruction& instruction, CodeImage& code) {
  switch (instruction.op) {
    case Op::kPush:
      push(state, instruction.first);
      return true;
    case Op::kLeave:
      if (state.copy != OCS_RBP || !rebase(state, OCS_RSP)) return false;
      pop(state, {Operand::kRegister, OCS_RBP});
      return true;
    case Op::kPop:
      pop(state, instruction.first);
      return !instruction.first.is(OCS_RSP);
    case Op::kCall:
      return true;
    default:
      break;
  }
  if (instruction.writes(OCS_RSP))
    return instruction.first.is(OCS_RSP) && set_rsp(state, instruction, code);
  for (int i = 0; i < OCS_TRACKED_REGISTERS; i++) {
    const int reg = ocs_tracked_register(i);
    if (!instruction.writes(reg)) continue;
    clobber(state, reg);
    if (instruction.op == Op::kMove && instruction.second.is(OCS_RSP) && follows_rsp(state.rule)) {
      state.copy = reg;
      state.copy_offset = state.rule.offset;
    }
  }
  return true;
}

// A return address that was popped is still in memory, until a call or a jump puts it to other use.
void account_for_popped_return(Rule& rule, const Instruction& instruction) {
  if (!follows_rsp(rule) || rule.offset >= 8) return;
  if (instruction.op == Op::kCall) rule = kOverwritten;
  if (rule.kind == OCS_RULE_HANDLER && instruction.op == Op::kJump &&
      instruction.first.kind == Operand::kRegister) {
    rule.return_register = static_cast<std::uint8_t>(instruction.first.reg);
  }
}

// Returns whether `known` changed.
bool merge(Rule& known, const Rule& other) {
  const Rule before = known;
  if (known.kind != other.kind || known.base != other.base || known.offset != other.offset)
    known = kOverwritten;
  for (int i = 0; i < OCS_TRACKED_REGISTERS && known.kind != OCS_RULE_OVERWRITTEN; i++) {
    if (known.saved[i] != other.saved[i]) known.saved[i] = OCS_CLOBBERED;
  }
  return compare(before, known) != 0;
}

}  // namespace

bool is_raise(CodeImage& code, const Instruction& instruction) {
  if (instruction.op != Op::kMove || !instruction.first.is(OCS_RSP)) return false;
  // A noalloc call at the end of a try also loads rsp before that pop, but from another register.
  if (instruction.second.kind == Operand::kRegister && !instruction.second.is(OCS_R14))
    return false;
  auto next = decode(code, instruction.range.end);
  if (next && next->op == Op::kLea) next = decode(code, next->range.end);
  // The previous handler goes into Caml_state, or into r14 before OCaml 4.10.
  return next && next->op == Op::kPop &&
         (next->first.kind == Operand::kMemory || next->first.is(OCS_R14));
}

void Tracer::trace(Address start, const Rule& rule, const Bound& goes_on) {
  std::vector<std::pair<Address, State>> work = {{start, {rule}}};
  while (!work.empty() && traced_.size() < kMaxInstructions) {
    auto [address, state] = work.back();
    work.pop_back();
    const auto instruction = decode(code_, address);
    if (!instruction) continue;
    account_for_popped_return(state.rule, *instruction);
    // Rules that find no caller have no use for an offset, and must not differ by one.
    if (state.rule.kind == OCS_RULE_OVERWRITTEN || state.rule.kind == OCS_RULE_ROOT) {
      state = {make_rule(static_cast<ocs_rule_kind>(state.rule.kind), 8)};
    }
    const auto [entry, added] = traced_.try_emplace(address, Patch{instruction->range, state.rule});
    if (!added && !merge(entry->second.rule, state.rule)) continue;
    state.rule = entry->second.rule;

    if (state.rule.kind != OCS_RULE_ROOT && !execute(state, *instruction, code_)) continue;
    if (instruction->op == Op::kCall) {
      if (instruction->target != 0) callees_.push_back(instruction->target);
    } else if (instruction->target != 0 && goes_on(*instruction, instruction->target)) {
      work.emplace_back(instruction->target, state);
    }
    if (instruction->falls_through() && goes_on(*instruction, instruction->range.end)) {
      work.emplace_back(instruction->range.end, state);
    }
  }
}

void Tracer::assign(const Instruction& instruction, const Rule& rule) {
  traced_[instruction.range.start] = {instruction.range, rule};
}

const Rule* Tracer::rule_at(Address address) const {
  const auto found = traced_.find(address);
  return found == traced_.end() ? nullptr : &found->second.rule;
}

std::vector<Patch> Tracer::patches() const {
  std::vector<Patch> patches;
  patches.reserve(traced_.size());
  for (const auto& [address, patch] : traced_) patches.push_back(patch);
  return patches;
}

std::vector<Address> Tracer::take_callees() { return std::exchange(callees_, {}); }

}  // namespace ocs::x86
