// Names all the functions of one OCaml module together, so that no two get the same name whichever
// of them are sampled. docs/profiles.md has the rules.
#pragma once

#include <map>

#include "symbolizer/ocaml/definition.h"

namespace ocs {

class ModuleNames {
 public:
  struct Function {
    AddressRange code;
    Definition definition;
    std::string name{};            // Empty if nothing gives one.
    bool is_foreign_copy = false;  // Then the module that defines it has its name.
  };

  // `compiled` is sorted by address, which is the order of the source. `inlined` has the entries of
  // this module's functions where they are inlined, in any module.
  ModuleNames(std::string module, std::span<const CompiledFunction> compiled, UnitOptions options,
              std::span<const ocaml::DebugEntry> inlined,
              const std::function<bool(AddressRange)>& makes_closure);

  [[nodiscard]] const std::string& module() const { return module_; }
  [[nodiscard]] UnitOptions options() const { return options_; }
  [[nodiscard]] bool has_file(std::string_view file) const;

  // The function whose code starts there, or null.
  [[nodiscard]] const Function* at(Address start) const;
  // The function whose source has that position, or null if it has no code of its own here.
  [[nodiscard]] const Function* find(const ocaml::Scope& scope, std::string_view file,
                                     Position position) const;

 private:
  // Between these lies a function that has no position of its own.
  struct Bounds {
    Position first;
    Position last;
  };

  void join_twins(std::span<const CompiledFunction> compiled);
  void join_copies();
  void learn_from_inlining(std::span<const ocaml::DebugEntry> inlined);
  void name_methods(std::span<const CompiledFunction> compiled);
  void choose_names();
  [[nodiscard]] Bounds bounds_of(std::size_t index) const;
  [[nodiscard]] std::optional<std::size_t> find_among(std::string_view key,
                                                      const ocaml::Scope& scope,
                                                      std::string_view file, Position position,
                                                      bool or_without_scope) const;

  std::string module_;
  UnitOptions options_;
  std::vector<Function> functions_;
  std::vector<std::size_t> originals_;  // For each, the first that has the same source.
  std::multimap<std::string, std::size_t, std::less<>> by_last_name_;
};

}  // namespace ocs
