// From the compiler's symbols and definition paths to names as they are in the source.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "symbolizer/base/position.h"

namespace ocs::ocaml {

using Units = std::set<std::string_view, std::less<>>;

// "Stdlib__List" for "camlStdlib__List.frametable" and the suffix "frametable".
[[nodiscard]] std::optional<std::string_view> unit_of_label(std::string_view label,
                                                            std::string_view suffix);

struct SymbolParts {
  std::string module;  // "Stdlib.List"
  std::string name;    // "map", "(+!)", or empty for an anonymous function.
  // The compiler numbers the names of a unit as it meets or makes them. Top-level code has 0.
  std::uint64_t stamp = 0;
  Position start{};  // flambda puts an anonymous function's position in its symbol.

  [[nodiscard]] bool is_top_level() const { return name == "entry" && stamp == 0; }
};

// Nothing if the symbol is not an OCaml function's. `units` settle where a unit's name ends, since
// "__" can be inside names as well as between them.
[[nodiscard]] std::optional<SymbolParts> demangle(std::string_view symbol, const Units& units);

// "Stdlib.List" for the unit "Stdlib__list", and "Main" for "Dune__exe__Main".
[[nodiscard]] std::string source_path(std::string_view unit);

[[nodiscard]] bool is_operator(std::string_view name);
// With parentheses if it is an operator.
[[nodiscard]] std::string as_written(std::string_view name);

}  // namespace ocs::ocaml
