// Finds which function of a module a debug entry of inlined code belongs to.
#pragma once

#include "symbolizer/ocaml/definition.h"

namespace ocs {

struct DefinitionSearch {
  // The module has `count` functions. `at` returns their definitions, in the order of their code.
  std::size_t count;
  std::function<const Definition&(std::size_t)> at;
  // The indexes of the functions that can be found, sorted by their last names.
  std::span<const std::uint32_t> by_last_name;
  bool flambda;

  // Returns the function named `key` that is nearest to a source position, or nothing on a tie. The
  // distance is from the function's DWARF start line, or without DWARF, from its nearest call.
  [[nodiscard]] std::optional<std::size_t> find_nearest(std::string_view key,
                                                        const ocaml::Scope& scope,
                                                        std::string_view file, Position position,
                                                        bool or_without_scope) const;
};

}  // namespace ocs
