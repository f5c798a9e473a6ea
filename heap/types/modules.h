// Evaluates module expressions, to find the definition that a path leads to. It sees through
// signatures, and applies a functor by giving its body the argument.
#pragma once

#include <deque>
#include <unordered_map>

#include "heap/types/units.h"

namespace ocs::heap {

// One instance of a structure, a signature or a functor. A module with no `source` is unknown.
struct Module {
  const LoadedUnit* owner = nullptr;
  const cmt::Unit* unit = nullptr;
  const cmt::Module* source = nullptr;
  const Module* scope = nullptr;
  const Module* argument = nullptr;  // Only a functor that has been applied has an argument.
  std::string name{};

  // Returns the unit whose .cmt file would tell more about this module, or null.
  [[nodiscard]] const LoadedUnit* missing() const {
    return owner != nullptr && owner->lacks_file() ? owner : nullptr;
  }
  [[nodiscard]] std::string qualify(std::string_view member) const {
    return name + (name.empty() || member.empty() ? "" : ".") + std::string(member);
  }
};

// An item, in the instance that defines it. Without an item, `module` is where the search ended.
struct Binding {
  const Module* module;
  const cmt::Item* item = nullptr;
};

// The functions throw if the files nest modules too deeply, or make too many instances.
class Modules {
 public:
  explicit Modules(Units& units) : units_(units) {}

  // Returns the instance of one of a unit's own structures. Functors have unknown arguments there.
  [[nodiscard]] const Module& instance(const LoadedUnit& owner, const cmt::Unit& unit,
                                       cmt::ModuleId id);
  [[nodiscard]] Binding resolve(cmt::PathId path, cmt::Item::Kind kind, const Module& scope);
  // Finds an identifier of `scope` or of the modules around it, without following an `include`.
  [[nodiscard]] Binding find_local(std::uint32_t stamp, const Module& scope);
  [[nodiscard]] Binding member(const Module& module, cmt::Item::Kind kind, std::string_view name);
  // Returns the definition of an item, which differs if the item was included or opened.
  [[nodiscard]] Binding definition(Binding binding);
  [[nodiscard]] const Module& module_of(Binding binding);
  // Returns the signature of a module item, or an unknown module.
  [[nodiscard]] const Module& signature_of(Binding binding);

 private:
  struct Index {
    std::unordered_map<std::uint32_t, const cmt::Item*> by_stamp;
    std::map<std::pair<cmt::Item::Kind, std::string_view>, const cmt::Item*> by_name;
  };

  [[nodiscard]] const Module& evaluate(cmt::ModuleId id, const Module& scope);
  [[nodiscard]] const Module& evaluate_path(cmt::PathId id, const Module& scope);
  [[nodiscard]] const Module& apply(const Module& functor, const Module& argument,
                                    std::string name);
  [[nodiscard]] const Module& unknown_in(const Module& scope) { return intern({scope.missing()}); }
  [[nodiscard]] const Module& intern(const Module& module);
  [[nodiscard]] const Index& index_of_items(const Module& module);

  Units& units_;
  std::map<std::tuple<const void*, const void*, const void*, const void*, std::string>, Module>
      modules_;
  std::map<std::pair<cmt::ModuleId, const Module*>, const Module*> evaluated_;
  std::unordered_map<const cmt::Module*, Index> indexes_;
  std::uint64_t steps_ = 0;
  unsigned depth_ = 0;
};

}  // namespace ocs::heap
