// Names all the functions of one OCaml module together, so that no two get the same name whichever
// of them are sampled. docs/profiles.md has the rules.
#pragma once

#include <map>

#include "symbolizer/ocaml/definition.h"

namespace ocs {

// The questions about a function that only its machine code answers.
struct CodeReaders {
  std::function<bool(AddressRange)> makes_closure;
  // Returns the entries of the functions that a function calls or makes closures of, among others.
  std::function<std::vector<Address>(AddressRange)> functions_used_by;
};

class ModuleNames {
 public:
  struct Function {
    AddressRange code;
    Definition definition;
    std::string name{};  // The name is empty if no symbol or debug record gives one.
    // flambda copied the function from another module, whose ModuleNames has its name.
    bool is_foreign_copy = false;
  };

  // `compiled` must be sorted by address, which is also source order. `inlined` has the debug
  // entries of this module's functions wherever they are inlined, in any module.
  ModuleNames(std::string module, std::span<const CompiledFunction> compiled, UnitOptions options,
              std::span<const ocaml::DebugEntry> inlined, const CodeReaders& code);

  [[nodiscard]] const std::string& module() const { return module_; }
  [[nodiscard]] UnitOptions options() const { return options_; }
  [[nodiscard]] bool has_file(std::string_view file) const;

  // Returns the function whose code starts at `start`, or null.
  [[nodiscard]] const Function* at(Address start) const;
  // Returns the function whose source contains `position`, or null if it has no code of its own.
  [[nodiscard]] const Function* find(const ocaml::Scope& scope, std::string_view file,
                                     Position position) const;

 private:
  // The source range of a function, or if that is unknown, the range between its neighbours.
  struct Bounds {
    Position first;
    Position last;
  };

  void join_twins(std::span<const CompiledFunction> compiled);
  void join_copies();
  void learn_from_inlining(std::span<const ocaml::DebugEntry> inlined);
  void name_methods(std::span<const CompiledFunction> compiled);
  [[nodiscard]] std::map<std::size_t, std::size_t> find_parents(const CodeReaders& code) const;
  void choose_names(const std::map<std::size_t, std::size_t>& parents);
  [[nodiscard]] Bounds bounds_of(std::size_t index) const;
  [[nodiscard]] std::optional<std::size_t> find_among(std::string_view key,
                                                      const ocaml::Scope& scope,
                                                      std::string_view file, Position position,
                                                      bool or_without_scope) const;

  std::string module_;
  UnitOptions options_;
  std::vector<Function> functions_;
  // For each function, the index of the one that it was split or copied from, or its own index.
  std::vector<std::size_t> originals_;
  std::multimap<std::string, std::size_t, std::less<>> by_last_name_;
};

}  // namespace ocs
