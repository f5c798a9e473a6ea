#include "symbolizer/arch/x86_64/frame_analyser.h"

#include <utility>

namespace ocs::x86 {
namespace {

constexpr std::int64_t kMaxFrameBytes = 1 << 24;
constexpr std::int32_t kFramePointerOffset = 16;
constexpr std::size_t kMaxInstructions = 1 << 20;

using State = FrameState;

bool follows_rsp(const Rule& rule) { return rule.base == OCS_SP; }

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
  if (reg == OCS_RBP) state.has_frame_pointer = false;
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

// Handles a `mov` that saves a callee-saved register on the stack or restores it, as assembly often
// does. Returns false for any other move.
bool move_saved(State& state, const Instruction& instruction) {
  const bool saves = instruction.first.kind == Operand::kMemory;
  const Operand& slot = saves ? instruction.first : instruction.second;
  const Operand& value = saves ? instruction.second : instruction.first;
  const auto index = tracked_index(value.kind == Operand::kRegister ? value.reg : kNoRegister);
  if (!index || slot.kind != Operand::kMemory || slot.reg != OCS_SP || !follows_rsp(state.rule))
    return false;
  std::int32_t& saved = state.rule.saved[*index];
  const std::int32_t here = saved_at(slot.number - state.rule.offset);
  if (here == OCS_CLOBBERED || saved != (saves ? std::int32_t{OCS_UNCHANGED} : here)) return false;
  if (!saves) clobber(state, value.reg);
  saved = saves ? here : std::int32_t{OCS_UNCHANGED};
  return true;
}

bool rebase(State& state, int reg) {
  if (state.copy == kNoRegister) return false;
  state.rule.base = static_cast<std::uint8_t>(reg);
  state.rule.offset = state.copy_offset;
  return true;
}

// Applies rsp = `reg` + `addend`. Returns false unless `reg` holds a known earlier rsp.
bool restore_rsp(State& state, int reg, std::int64_t addend) {
  if (reg == OCS_RBP && state.has_frame_pointer) {
    state.rule.base = OCS_SP;
    state.rule.offset = kFramePointerOffset;
  } else if (reg != state.copy || !rebase(state, OCS_SP)) {
    return false;
  }
  move_rsp(state, addend);
  return true;
}

// Applies an instruction whose destination is rsp. Returns false if the CFA is then unknown.
bool set_rsp(State& state, const Instruction& instruction, CodeImage& code) {
  const Operand& source = instruction.second;
  if (instruction.op == Op::kAdd || (instruction.op == Op::kLea && source.reg == OCS_SP)) {
    move_rsp(state, source.number);
    return true;
  }
  if (is_raise(code, instruction)) {
    state = {make_rule(OCS_RULE_HANDLER, 16)};
    return true;
  }
  const bool moves = instruction.op == Op::kMove;
  if ((instruction.op == Op::kLea || (moves && source.kind == Operand::kRegister)) &&
      restore_rsp(state, source.reg, source.number)) {
    return true;
  }
  // A frame pointer stays valid after arithmetic on rsp, but a move to rsp may switch stacks. In a
  // frame that already has a variable size, a move only frees a variable-length array.
  if (state.has_frame_pointer && (!moves || state.rule.base == OCS_RBP)) {
    state = state.from_frame_pointer();
    return true;
  }
  return (!moves || state.copy != OCS_RBP) && rebase(state, state.copy);
}

// Applies one instruction to the frame state. Returns false if the state is then unknown.
bool execute(State& state, const Instruction& instruction, CodeImage& code) {
  switch (instruction.op) {
    case Op::kPush:
      push(state, instruction.first);
      return true;
    case Op::kLeave:
      if (!restore_rsp(state, OCS_RBP, 0)) return false;
      pop(state, {Operand::kRegister, OCS_RBP});
      return true;
    case Op::kPop:
      pop(state, instruction.first);
      return !instruction.first.is(OCS_SP);
    case Op::kCall:
      return true;
    case Op::kMove:
      if (move_saved(state, instruction)) return true;
      break;
    default:
      break;
  }
  if (instruction.writes(OCS_SP))
    return instruction.first.is(OCS_SP) && set_rsp(state, instruction, code);
  for (int i = 0; i < OCS_TRACKED_REGISTERS; i++) {
    const int reg = ocs_tracked_register(i);
    if (!instruction.writes(reg)) continue;
    clobber(state, reg);
    if (instruction.op == Op::kMove && instruction.second.is(OCS_SP) && follows_rsp(state.rule)) {
      state.copy = reg;
      state.copy_offset = state.rule.offset;
      state.has_frame_pointer |= reg == OCS_RBP && state.copy_offset == kFramePointerOffset;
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

// Joins the frame states of two paths to one instruction, and returns whether `known` changed.
bool merge(State& known, State other) {
  const State before = known;
  const auto same_frame = [&] {
    return known.rule.kind == other.rule.kind && known.rule.base == other.rule.base &&
           known.rule.offset == other.rule.offset;
  };
  known.has_frame_pointer &= other.has_frame_pointer;
  if (known.has_frame_pointer && !same_frame()) {
    known = known.from_frame_pointer();
    other = other.from_frame_pointer();
  }
  if (known.copy != other.copy || known.copy_offset != other.copy_offset) known.copy = kNoRegister;
  if (!same_frame()) known = {kOverwritten};
  for (int i = 0; i < OCS_TRACKED_REGISTERS && known.rule.kind != OCS_RULE_OVERWRITTEN; i++) {
    if (known.rule.saved[i] != other.rule.saved[i]) known.rule.saved[i] = OCS_CLOBBERED;
  }
  return compare(before.rule, known.rule) != 0 || before.copy != known.copy ||
         before.has_frame_pointer != known.has_frame_pointer;
}

}  // namespace

bool is_raise(CodeImage& code, const Instruction& instruction) {
  if (instruction.op != Op::kMove || !instruction.first.is(OCS_SP)) return false;
  // A noalloc call at the end of a try also loads rsp just before the handler is popped, but from a
  // register other than r14.
  if (instruction.second.kind == Operand::kRegister && !instruction.second.is(OCS_R14))
    return false;
  auto next = decode(code, instruction.range.end);
  if (next && next->op == Op::kLea) next = decode(code, next->range.end);
  // A raise pops the previous exception handler into Caml_state, or into r14 before OCaml 4.10.
  return next && next->op == Op::kPop &&
         (next->first.kind == Operand::kMemory || next->first.is(OCS_R14));
}

FrameState FrameState::from_frame_pointer() const {
  FrameState state = *this;
  if (has_frame_pointer && rule.kind == OCS_RULE_RETURN) {
    state.rule.base = OCS_RBP;
    state.rule.offset = kFramePointerOffset;
  }
  return state;
}

std::vector<FrameAnalyser::Exit> FrameAnalyser::analyse(Address start, const FrameState& at_start,
                                                        const Bound& goes_on) {
  std::vector<Exit> exits;
  std::vector<std::pair<Address, State>> work = {{start, at_start}};
  while (!work.empty() && steps_.size() < kMaxInstructions) {
    auto [address, state] = work.back();
    work.pop_back();
    const auto instruction = decode(code_, address);
    if (!instruction) continue;
    account_for_popped_return(state.rule, *instruction);
    // Rules that lead to no caller get a fixed offset, so that they compare equal where paths join.
    if (state.rule.kind == OCS_RULE_OVERWRITTEN || state.rule.kind == OCS_RULE_ROOT) {
      state = {make_rule(static_cast<ocs_rule_kind>(state.rule.kind), 8)};
    }
    const auto [entry, added] = steps_.try_emplace(address, Step{*instruction, state});
    if (!added && !merge(entry->second.state, state)) continue;
    state = entry->second.state;

    if (instruction->op == Op::kReturn ||
        (instruction->op == Op::kJump && instruction->target == 0))
      exits.push_back({*instruction, 0, state});
    if (state.rule.kind != OCS_RULE_ROOT && !execute(state, *instruction, code_)) continue;
    for (const Address to : {instruction->op == Op::kCall ? 0 : instruction->target,
                             instruction->falls_through() ? instruction->range.end : 0}) {
      if (to == 0) continue;
      if (goes_on(*instruction, to)) {
        work.emplace_back(to, state);
      } else {
        exits.push_back({*instruction, to, state});
      }
    }
  }
  return exits;
}

void FrameAnalyser::assign(const Instruction& instruction, const Rule& rule) {
  steps_[instruction.range.start] = {instruction, {rule}};
}

const Rule* FrameAnalyser::rule_at(Address address) const {
  const auto found = steps_.find(address);
  return found == steps_.end() ? nullptr : &found->second.state.rule;
}

std::vector<Patch> FrameAnalyser::patches() const {
  std::vector<Patch> patches;
  patches.reserve(steps_.size());
  for (const auto& [address, step] : steps_)
    patches.push_back({step.instruction.range, step.state.rule});
  return patches;
}

}  // namespace ocs::x86
