// Tracks values through an OCaml unit's top-level code, from the calls that make them to the
// globals that store them. The code is read in address order. Both arms of a branch have the same
// source scope, so it does not matter which one a value is taken from.
#pragma once

#include <array>
#include <map>
#include <utility>

#include "symbolizer/arch/arch.h"

namespace ocs::arch {

class StoreFinder {
 public:
  // A register's abstract value: the result of `call`, plus `number`. If `call` is 0, `number` is
  // an absolute address, or 0 if unknown.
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
    // OCaml 5 stores globals through `caml_initialize`, a call that has no frame descriptor.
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
  std::map<std::int64_t, Content> slots_;  // Stack slots are keyed by their offset from sp.
  std::vector<Address> calls_;
};

}  // namespace ocs::arch
