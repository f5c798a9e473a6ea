#include "symbolizer/arch/arm64/frame_analyser.h"

#include <map>
#include <set>

namespace ocs::arm64 {
namespace {

constexpr std::uint32_t kPopFrame = 0xa8c17bfd;  // kPopFrame is `ldp x29, x30, [sp], 16`.
// Joining states only loses knowledge, so a real function reaches its fixed point in a few passes.
constexpr std::size_t kMaxPasses = 64;

class FrameAnalyser {
 public:
  FrameAnalyser(CodeImage& code, AddressRange range, const Rows& stated)
      : start_(range.start),
        body_(decode_all(code, range)),
        rules_(body_.size()),
        is_label_(body_.size()),
        stated_(stated) {
    for (const Instruction& instruction : body_) {
      const auto target = index_of(instruction.target);
      if (target && instruction.op != Op::kCall) is_label_[*target] = true;
    }
  }

  FrameAnalysis run(Address entry, const FrameState& at_entry) {
    if (const auto index = index_of(entry)) is_label_[*index] = true;
    reach(entry, at_entry);
    while (steps_ < kMaxPasses * body_.size() && !(pending_.empty() && uncertain_.empty())) {
      if (!pending_.empty()) {
        follow(pending_.extract(pending_.begin()).value());
      } else if (auto edge = uncertain_.extract(uncertain_.begin());
                 !states_.contains(edge.key())) {
        reach(body_[edge.key()].address, edge.mapped());
      }
    }
    if (!pending_.empty()) return {{}, false};
    for (std::size_t i = 0; i < body_.size(); i++) {
      const std::optional<Rule>& rule = rules_[i];
      if (!rule) continue;
      std::vector<Patch>& patches = analysis_.patches;
      if (patches.empty() || patches.back().range.end != body_[i].address ||
          compare(patches.back().rule, *rule) != 0)
        patches.push_back({{body_[i].address, 0}, *rule});
      patches.back().range.end = body_[i].next();
    }
    return std::move(analysis_);
  }

 private:
  [[nodiscard]] std::optional<std::size_t> index_of(Address address) const {
    const std::size_t index = (address - start_) / kInstructionBytes;
    return address != 0 && index < body_.size() ? std::optional(index) : std::nullopt;
  }

  [[nodiscard]] std::uint32_t word(std::size_t index) const {
    return index < body_.size() ? body_[index].word : 0;
  }

  void reach(Address address, const FrameState& state) {
    const auto index = index_of(address);
    if (!index) return;
    const auto [known, added] = states_.try_emplace(*index, state);
    if (added || known->second.merge(state)) pending_.insert(*index);
  }

  // Whether the code at `index` pops a frame before it calls or branches.
  [[nodiscard]] bool pops_frame(std::size_t index) const {
    for (const std::size_t end = std::min(index + 4, body_.size()); index < end; index++) {
      if (body_[index].word == kPopFrame) return true;
      if (body_[index].op >= Op::kBranch) break;
    }
    return false;
  }

  // Handles an instruction that sets sp from another register. If the runtime is switching to a
  // suspended fiber, the caller is from then on the code that suspended that fiber.
  void switch_stack(std::size_t index, FrameState& state) const {
    const Address next = body_[index].next();
    if (pops_frame(index + 1)) {
      if (!is_plain(state.rule())) state.start_frame(OCS_SP, OCS_RULE_RETURN);
    } else if (stated_.at(next).loads == 2 && stated_.at(body_[index].address).loads != 2) {
      state.enter_fiber(stated_.at(next), next);
    }
  }

  // OCaml compiles a `match` to an indirect jump into a table of jumps that follows it.
  void enter_table(std::size_t index, const FrameState& state) {
    if (index < 2 || body_[index - 2].target != body_[index].next()) return;
    for (index++; index < body_.size() && body_[index].op == Op::kJump; index++)
      uncertain_.insert_or_assign(index, state);
  }

  void follow(std::size_t index) {
    for (FrameState state = states_.at(index); index < body_.size(); steps_++) {
      const Instruction& instruction = body_[index];
      if (is_raise(instruction.word, word(index + 1))) state.start_frame(OCS_X26, OCS_RULE_HANDLER);
      rules_[index] = state.rule();
      if (instruction.op == Op::kReturn)
        analysis_.is_balanced &= state.can_return_through(instruction.base);
      state.apply(instruction);
      if (instruction.op == Op::kAdd && instruction.registers[0] != instruction.base) {
        if (instruction.registers[0] == OCS_SP) switch_stack(index, state);
        if (const Address handler = state.handler()) reach(handler, state.in_handler());
      }
      if (instruction.op == Op::kBranch || instruction.op == Op::kJump)
        reach(instruction.target, state);
      if (instruction.op == Op::kJump && instruction.target == 0) enter_table(index, state);
      if (instruction.op == Op::kJump || instruction.op >= Op::kReturn || ++index == body_.size())
        return;
      if (!is_label_[index]) continue;
      if (instruction.op == Op::kCall) {
        uncertain_.insert_or_assign(index, state);
      } else {
        reach(instruction.next(), state);
      }
      return;
    }
  }

  Address start_;
  std::vector<Instruction> body_;
  // The containers from `rules_` to `uncertain_` are indexed by an instruction's position in
  // `body_`.
  std::vector<std::optional<Rule>> rules_;
  std::vector<bool> is_label_;
  std::map<std::size_t, FrameState> states_;
  std::set<std::size_t> pending_;
  // `uncertain_` has the edges past a call, which may never return, and into a jump table, whose
  // end is not marked. The analysis takes them only to code that no other edge reaches.
  std::map<std::size_t, FrameState> uncertain_;
  const Rows& stated_;
  std::size_t steps_ = 0;
  FrameAnalysis analysis_;
};

}  // namespace

FrameAnalysis analyse_frames(CodeImage& code, AddressRange range, Address entry, const Rows& stated,
                             const FrameState& at_entry) {
  return FrameAnalyser(code, range, stated).run(entry, at_entry);
}

}  // namespace ocs::arm64
