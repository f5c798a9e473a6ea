// Demangles the OCaml compiler's symbols and unit names to the names in the source.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "symbolizer/base/position.h"

namespace ocs::ocaml {

using Units = std::set<std::string_view, std::less<>>;

// Returns the unit of a label such as "camlStdlib__List.frametable", here "Stdlib__List", if the
// label ends in `suffix`.
[[nodiscard]] std::optional<std::string_view> unit_of_label(std::string_view label,
                                                            std::string_view suffix);

// Returns whether a label is one that only flambda makes: that of a named constant closure.
[[nodiscard]] bool is_flambda_label(std::string_view label);

struct SymbolParts {
  std::string module;  // The module's path, such as "Stdlib.List".
  std::string name;    // The name, such as "map" or "(+!)", or empty for an anonymous function.
  // The stamp is the number that ends a symbol. The compiler numbers a unit's identifiers as it
  // meets or creates them, and top-level code has 0.
  std::uint64_t stamp = 0;
  Position start{};  // flambda puts an anonymous function's position in its symbol.

  [[nodiscard]] bool is_top_level() const { return name == "entry" && stamp == 0; }
};

// Returns nothing if the symbol is not an OCaml function's. The known `units` decide where the
// unit's name ends, since "__" can be inside names as well as between them.
[[nodiscard]] std::optional<SymbolParts> demangle(std::string_view symbol, const Units& units);

// Returns a unit's module path: "Stdlib.List" for "Stdlib__list", and "Main" for "Dune__exe__Main".
[[nodiscard]] std::string source_path(std::string_view unit);

[[nodiscard]] bool is_operator(std::string_view name);
// Returns the name as OCaml source writes it, which for an operator is in parentheses.
[[nodiscard]] std::string as_written(std::string_view name);

}  // namespace ocs::ocaml
