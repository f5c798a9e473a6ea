// The compiler's path to a piece of code, as debug records have it: "Stdlib__List.map.(fun)". It
// lists the unit, then the modules, values, functions and methods that enclose the code.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ocs::ocaml {

// An operator's part has no parentheses. A method shares a part with its class: "counter#next".
using Scope = std::vector<std::string_view>;

constexpr std::string_view kAnonymousPart = "(fun)";

[[nodiscard]] Scope split_scope(std::string_view text);

// "Main.Sub.(+!)" for the module "Main" and the parts after the unit.
[[nodiscard]] std::string join_scope(std::string module, std::span<const std::string_view> parts);

[[nodiscard]] bool is_method(std::string_view part);
[[nodiscard]] bool is_module(std::string_view part);
// Whether `inner` is `outer` or lies inside it.
[[nodiscard]] bool encloses(const Scope& outer, const Scope& inner);

// Whether the scope's unit is that module. Symbols have the packs around a unit, and scopes do not.
[[nodiscard]] bool is_in_module(const Scope& scope, std::string_view module);

}  // namespace ocs::ocaml
