// Follows values through a unit's top-level code, from the calls that make them to their globals.
// The code is read in the order of its addresses. Both arms of a branch have the same scope, so it
// does not matter which one a value is taken from.
#pragma once

#include <array>
#include <map>
#include <utility>

#include "symbolizer/arch/arch.h"

namespace ocs::arch {

class StoreFinder {
 public:
  // It is what a call gave, plus `number`. Without a call, `number` is an address, or 0 if unknown.
  struct Content {
    Address call = 0;
    Address number = 0;

    [[nodiscard]] Content plus(std::int64_t offset) const {
      return call == 0 && number == 0 ? *this
                                      : Content{call, number + static_cast<Address>(offset)};
    }
  };

  Content& in(int reg) { return registers_.at(static_cast<std::size_t>(reg)); }

  [[nodiscard]] Content load(int base, std::int64_t offset) {
    return base == OCS_SP ? slots_[offset] : Content{};
  }

  void store(int base, std::int64_t offset, Content value) {
    if (base == OCS_SP) slots_[offset] = value;
    add_store(in(base).plus(offset), value);
  }

  void call(Address return_address, CallKind kind) {
    // OCaml 5 stores through caml_initialize, which has no descriptor.
    if (kind == CallKind::kUndescribed) {
      add_store(std::exchange(in(OCS_FIRST_ARGUMENT), {}), in(OCS_SECOND_ARGUMENT));
    } else {
      calls_.push_back(return_address);
    }
    in(kind == CallKind::kAllocation ? OCS_YOUNG_POINTER : OCS_RESULT) = {
        kind == CallKind::kUndescribed ? 0 : return_address};
  }

  std::vector<GlobalStore> stores;

 private:
  void add_store(Content field, Content value) {
    if (field.call != 0 || field.number == 0) return;
    stores.push_back({field.number, value.call, static_cast<std::uint32_t>(value.number / 8),
                      std::exchange(calls_, {})});
  }

  std::array<Content, OCS_GENERAL_REGISTERS> registers_{};
  std::map<std::int64_t, Content> slots_;  // They are keyed by their offset in the frame.
  std::vector<Address> calls_;
};

}  // namespace ocs::arch
