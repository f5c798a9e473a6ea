// Symbolic values in terms of registers, from DWARF expressions and from analysed instructions.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "symbolizer/unwind/rule.h"

namespace ocs {

// A value in terms of a register: [[base + loads[0]] + loads[1]] + offset, for any number of loads.
struct Value {
  int base = 0;
  std::vector<std::int64_t> loads{};
  std::int64_t offset = 0;

  bool operator==(const Value&) const = default;

  // The addition wraps around, as the processor's does.
  template <typename Integer>
  [[nodiscard]] Value plus(Integer addend) const {
    Value sum = *this;
    sum.offset = static_cast<std::int64_t>(static_cast<std::uint64_t>(offset) +
                                           static_cast<std::uint64_t>(addend));
    return sum;
  }

  [[nodiscard]] Value loaded() const {
    Value word{base, loads};
    word.loads.push_back(offset);
    return word;
  }
};

// Returns the OCS_RULE_RETURN rule whose CFA is `cfa`, if an unwind rule can express that.
[[nodiscard]] inline std::optional<Rule> rule_for_cfa(const Value& cfa) {
  constexpr std::int64_t kMaxFrameBytes = 1 << 30;
  const std::int64_t load_offset = cfa.loads.empty() ? 0 : cfa.loads[0];
  if (cfa.base < 0 || cfa.loads.size() > 2 || (cfa.loads.size() == 2 && cfa.loads[1] != 0) ||
      saved_at(load_offset) != load_offset || load_offset == OCS_CLOBBERED ||
      cfa.offset < -kMaxFrameBytes || cfa.offset > kMaxFrameBytes) {
    return std::nullopt;
  }
  Rule rule = make_rule(OCS_RULE_RETURN, static_cast<std::int32_t>(cfa.offset));
  rule.base = static_cast<std::uint8_t>(cfa.base);
  rule.loads = static_cast<std::uint8_t>(cfa.loads.size());
  rule.load_offset = static_cast<std::int32_t>(load_offset);
  return rule;
}

}  // namespace ocs
