#include "symbolizer/ocaml/scope.h"

#include <algorithm>

#include "symbolizer/ocaml/mangling.h"

namespace ocs::ocaml {

Scope split_scope(std::string_view text) {
  Scope scope;
  while (!text.empty()) {
    // An operator may have dots in it, as "(+.)" and "(.%())" do.
    const bool bracketed = text.front() == '(';
    const std::size_t end = bracketed ? text.find(").") : text.find('.');
    std::string_view part = text.substr(0, end == text.npos ? end : end + (bracketed ? 1 : 0));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (bracketed && part.size() > 2 && part != kAnonymousPart)
      part = part.substr(1, part.size() - 2);
    scope.push_back(part);
  }
  return scope;
}

std::string join_scope(std::string module, std::span<const std::string_view> parts) {
  for (const std::string_view part : parts) {
    module += '.';
    module += part == kAnonymousPart || is_method(part) ? std::string(part) : as_written(part);
  }
  return module;
}

bool is_method(std::string_view part) {
  const std::size_t mark = part.find('#');
  return mark != std::string_view::npos && mark != 0 && !is_operator(part.substr(0, mark));
}

bool is_module(std::string_view part) { return !part.empty() && part[0] >= 'A' && part[0] <= 'Z'; }

bool encloses(const Scope& outer, const Scope& inner) {
  return !outer.empty() && std::ranges::mismatch(outer, inner).in1 == outer.end();
}

bool is_in_module(const Scope& scope, std::string_view module) {
  if (scope.empty()) return false;
  const std::string unit = source_path(scope.front());
  return module == unit || module.ends_with("." + unit);
}

}  // namespace ocs::ocaml
