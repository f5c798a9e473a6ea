// The abstract state of an arm64 frame at one instruction: where the caller's registers are.
#pragma once

#include <optional>

#include "symbolizer/arch/arm64/instruction.h"
#include "symbolizer/unwind/rule.h"

namespace ocs::arm64 {

// A symbolic value: a constant plus an origin, which is a register at the function's entry or the
// result of an instruction. The CFA has the origin OCS_SP, and the return address OCS_X30.
struct Term {
  static constexpr Address kUnknown = ~Address{0};
  static constexpr Address kAbsolute = OCS_PC;

  Address origin = kUnknown;
  std::int64_t offset = 0;

  bool operator==(const Term&) const = default;
  [[nodiscard]] bool is_known() const { return origin != kUnknown; }
  [[nodiscard]] Term plus(std::int64_t addend) const {
    return is_known() ? Term{origin, offset + addend} : *this;
  }
};

class FrameState {
 public:
  // Constructs the state at a function's entry.
  FrameState();

  void apply(const Instruction& instruction);
  // Joins with the state of another path, and returns whether that lost any knowledge.
  bool merge(const FrameState& other);

  // Resets the state to a frame of two words at `reg`, of which the second is the return address.
  void start_frame(int reg, ocs_rule_kind kind);
  // Records a switch to a fiber's stack, whose link to its parent the CFI's `rule` describes.
  void enter_fiber(const Rule& rule, Address address);

  // Returns the address of the exception handler on top of the stack, or 0.
  [[nodiscard]] Address handler() const;
  [[nodiscard]] FrameState in_handler() const;
  [[nodiscard]] bool can_return_through(int reg) const;
  [[nodiscard]] Rule rule() const;

 private:
  struct Stored {
    Term address;
    Term value;
    bool operator==(const Stored&) const = default;
  };

  [[nodiscard]] const Term& in(int reg) const {
    return registers_.at(static_cast<std::size_t>(reg));
  }
  void set(int reg, Term value);
  [[nodiscard]] std::optional<Term> load(Term address) const;
  void store(Term address, std::int64_t bytes, Term value);
  void call();
  void transfer(const Instruction& instruction);
  [[nodiscard]] std::optional<Rule> find_cfa(int base, int loads) const;
  [[nodiscard]] std::optional<Rule> find_cfa() const;
  [[nodiscard]] std::optional<std::int32_t> find_slot(Term value) const;

  std::array<Term, OCS_GENERAL_REGISTERS> registers_;
  std::vector<Stored> memory_;
  ocs_rule_kind kind_ = OCS_RULE_RETURN;
};

}  // namespace ocs::arm64
