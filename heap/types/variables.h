// Types the values that closures capture and that stack frames hold. The compiler does not record
// where it puts each variable, so a value gets a type only if no other variable's type fits it.
#pragma once

#include "heap/types/layouts.h"

namespace ocs::heap {

class Variables {
 public:
  Variables(Blocks& blocks, Units& units, Layouts& layouts)
      : blocks_(blocks), units_(units), layouts_(layouts) {}

  // Returns a cursor over the children of a closure that is in the field `holder`.
  [[nodiscard, gnu::noinline]] Cursor of_closure(Block closure, FieldId holder);
  // Returns the field for a value in the frame of the call at `call`.
  [[nodiscard]] FieldId of_frame(Address call, Word value);
  // Returns the field for a global that holds the value of the expression at `origin`.
  [[nodiscard]] FieldId of_result(const LoadedUnit& unit, Position origin, Word value);
  // Returns a field of no type, whose bytes count against the unit if that lacks its .cmt file.
  [[nodiscard]] FieldId blame(const LoadedUnit* unit);

 private:
  // The source of the code that a closure points to. Without `function`, it is unknown.
  struct Code {
    const LoadedUnit* unit = nullptr;
    cmt::FunctionId function = kNone<cmt::FunctionId>;
    FieldId otherwise = FieldId::kUnknown;
  };
  // The variables of a function in one instance of its module.
  struct Environment {
    std::vector<Field> variables;
    FieldId first{};
    std::uint32_t certain = 0;  // `certain` has a bit for each variable that must be there.
    // The fields of a closure, by the set of variables that each of its values fits, and last the
    // number of children before those values.
    std::map<std::vector<std::uint32_t>, Cursor> solutions{};
  };
  struct Frame {
    std::vector<FieldId> candidates;
    FieldId otherwise = FieldId::kUnknown;
  };

  [[nodiscard]] const Module* scope_of(const LoadedUnit& unit, cmt::FunctionId function);
  [[nodiscard]] bool may_apply_partially(const LoadedUnit& unit, Position position);
  [[nodiscard]] Code find_code(Address address, int arity);
  [[nodiscard]] Environment find_environment(const cmt::Function& function, const Module& scope);
  [[nodiscard]] Cursor solve(const Environment& environment, std::span<const std::uint32_t> fitting,
                             std::size_t skipped);
  [[nodiscard]] Frame find_frame(Address call);
  [[nodiscard]] FieldId choose(std::span<const FieldId> candidates, Word value,
                               std::string_view unnamed);

  Blocks& blocks_;
  Units& units_;
  Layouts& layouts_;
  std::unordered_map<Address, Code> codes_;
  std::map<std::pair<Address, const Module*>, Environment> environments_;
  std::unordered_map<Address, Frame> frames_;
  std::vector<std::uint32_t> fitting_;
};

// Returns whether the name and the start of a compiled function are those of a source function.
[[nodiscard]] bool is_compiled_from(const Program::Function& compiled, const cmt::Unit& unit,
                                    const cmt::Function& source);

// Returns the sites of a unit's source that start at a position.
[[nodiscard]] inline std::span<const cmt::Site> sites_at(const cmt::Unit& unit, Position position) {
  return {std::ranges::lower_bound(unit.sites, position, {}, &cmt::Site::position),
          std::ranges::upper_bound(unit.sites, position, {}, &cmt::Site::position)};
}

}  // namespace ocs::heap
