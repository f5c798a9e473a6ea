// The unwind rules by which the stack walker steps from a frame to its caller.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "bpf/abi/tables.h"

namespace ocs {

using Rule = ocs_rule;

[[nodiscard]] constexpr Rule make_rule(ocs_rule_kind kind, std::int32_t offset = 0) {
  return {.offset = offset,
          .load_offset = 0,
          .return_slot = -8,
          .saved = {OCS_UNCHANGED, OCS_UNCHANGED, OCS_UNCHANGED},
          .kind = static_cast<std::uint8_t>(kind),
          .base = OCS_SP,
          .loads = 0,
          .return_register = OCS_PC,
          .role = OCS_NO_ROLE,
          .closure_slot = 0};
}

constexpr Rule kNoRule = make_rule(OCS_RULE_NONE);
constexpr Rule kOverwritten = make_rule(OCS_RULE_OVERWRITTEN);
constexpr Rule kFunctionEntry = [] {
  Rule rule = make_rule(OCS_RULE_RETURN, OCS_CALL_PUSHES);
  rule.return_register = OCS_RETURN_REGISTER;
  return rule;
}();

// Whether the rule is a return with CFA = stack pointer + offset.
[[nodiscard]] constexpr bool is_plain(const Rule& rule) {
  return rule.kind == OCS_RULE_RETURN && rule.base == OCS_SP && rule.loads == 0;
}

// `Rule` has no implicit padding, so rules can be compared by their bytes.
[[nodiscard]] inline int compare(const Rule& a, const Rule& b) {
  return std::memcmp(&a, &b, sizeof a);
}

// Returns the register's index in `Rule::saved`, if it is one that unwinding restores.
[[nodiscard]] inline std::optional<int> tracked_index(int number) {
  for (int i = 0; i < OCS_TRACKED_REGISTERS; i++) {
    if (ocs_tracked_register(i) == number) return i;
  }
  return std::nullopt;
}

// Returns the `Rule::saved` value for a stack slot at `offset`: OCS_CLOBBERED if it is unaligned or
// out of range.
[[nodiscard]] constexpr std::int32_t saved_at(std::int64_t offset) {
  const auto slot = static_cast<std::int32_t>(offset);
  return slot == offset && offset % 8 == 0 ? slot : std::int32_t{OCS_CLOBBERED};
}

}  // namespace ocs
