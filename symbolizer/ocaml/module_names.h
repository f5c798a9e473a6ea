// The names of one OCaml module's functions. They are kept encoded, as the cache holds them, and a
// function is decoded when it is first looked at.
#pragma once

#include <unordered_map>

#include "symbolizer/base/shared_array.h"
#include "symbolizer/ocaml/definition.h"

namespace ocs {

class ModuleNames {
 public:
  struct Function {
    AddressRange code;
    Definition definition;
    std::string name{};  // The name is empty if no symbol or debug record gives one.
    // flambda copied the function from another module, whose ModuleNames has its name.
    bool is_foreign_copy = false;
  };

  ModuleNames() = default;
  // `functions` must be sorted by address. `by_last_name` is as in DefinitionSearch.
  ModuleNames(std::string module, bool flambda, std::span<Function> functions,
              std::vector<std::uint32_t> by_last_name);

  [[nodiscard]] const std::string& module() const { return module_; }
  [[nodiscard]] bool has_file(std::string_view file) const;

  // Returns the function whose code starts at `start`, or null.
  [[nodiscard]] const Function* at(Address start) const;
  // Returns the function whose source contains `position`, or null if it has no code of its own.
  [[nodiscard]] const Function* find(const ocaml::Scope& scope, std::string_view file,
                                     Position position) const;

  friend void transfer(auto& wire, ModuleNames& m) {
    wire(m.module_, m.flambda_, m.places_, m.by_last_name_, m.encoded_);
  }

 private:
  struct Place {
    Address start;
    std::uint64_t offset;  // The function's encoding starts at `offset` in `encoded_`.
  };

  [[nodiscard]] const Function& function(std::size_t index) const;

  std::string module_;
  bool flambda_ = false;
  SharedArray<Place> places_;
  SharedArray<std::uint32_t> by_last_name_;
  SharedArray<char> encoded_;
  mutable std::unordered_map<std::size_t, Function> decoded_;
};

}  // namespace ocs
