// From the compiler's symbols and definition paths to names as they are in the source.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace ocs::ocaml {

using Units = std::set<std::string_view, std::less<>>;

// "Stdlib__List" for "camlStdlib__List.frametable" and the suffix "frametable".
[[nodiscard]] std::optional<std::string_view> unit_of_label(std::string_view label,
                                                            std::string_view suffix);

struct SymbolParts {
  std::string module;  // "Stdlib.List"
  std::string name;    // "map", "(+!)", or empty for an anonymous function.
};

// Nothing if the symbol is not an OCaml function's. `units` settle where a unit's name ends, since
// "__" can be inside names as well as between them.
[[nodiscard]] std::optional<SymbolParts> demangle(std::string_view symbol, const Units& units);

// "Stdlib.List.map" for "Stdlib__list.map", and "Main.go" for "Dune__exe__Main.go".
[[nodiscard]] std::string source_path(std::string_view definition);

}  // namespace ocs::ocaml
