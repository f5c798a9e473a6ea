// A scope is the compiler's path to a piece of code in a debug record: "Stdlib__List.map.(fun)".
// The path lists the unit, then the modules, values, functions and methods that enclose the code.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ocs::ocaml {

// The dot-separated parts of a debug record's path. An operator's part has no parentheses, and a
// method shares a part with its class, as in "counter#next".
using Scope = std::vector<std::string_view>;

constexpr std::string_view kAnonymousPart = "(fun)";

[[nodiscard]] Scope split_scope(std::string_view text);

// Returns a name such as "Main.Sub.(+!)" from a module and the parts of a scope after its unit.
[[nodiscard]] std::string join_scope(std::string module, std::span<const std::string_view> parts);

[[nodiscard]] bool is_method(std::string_view part);
[[nodiscard]] bool is_module(std::string_view part);
// Returns whether the scope `inner` equals `outer` or lies inside it.
[[nodiscard]] bool encloses(const Scope& outer, const Scope& inner);

// Returns whether the scope's unit is `module`. A module name from a symbol includes any enclosing
// -pack, and a scope does not.
[[nodiscard]] bool is_in_module(const Scope& scope, std::string_view module);

}  // namespace ocs::ocaml
