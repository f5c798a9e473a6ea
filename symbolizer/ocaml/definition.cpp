#include "symbolizer/ocaml/definition.h"

#include "symbolizer/base/text.h"

namespace ocs {
namespace {

using Entries = std::vector<const OuterEntry*>;
using Kind = Definition::Kind;
using ocaml::Scope;

bool is_anonymous_part(std::string_view part) { return part == ocaml::kAnonymousPart; }

bool starts_function(std::string_view part) {
  return is_anonymous_part(part) || ocaml::is_method(part);
}

Entries own_entries(const CompiledFunction& function, UnitOptions options) {
  Entries own;
  for (const OuterEntry& entry : function.entries) {
    if (entry.scope.empty() || !function.symbol || options.flambda ||
        ocaml::is_in_module(entry.scope, function.symbol->module)) {
      own.push_back(&entry);
    }
  }
  return own;
}

// Returns the shortest scope that ends in `name` and encloses one of the debug entries.
Scope scope_named(const Entries& entries, std::string_view name,
                  const std::function<bool()>& makes_closure) {
  const auto is_name = [&](std::string_view part) { return ocaml::as_written(part) == name; };
  Scope best;
  for (const OuterEntry* entry : entries) {
    if (entry->scope.empty() || ocaml::encloses(best, entry->scope)) continue;
    const auto unit = std::prev(entry->scope.rend());
    auto part = std::find_if(entry->scope.rbegin(), unit, is_name);
    if (part == unit) continue;
    // If M.go defines a local function `go`, the allocation of its closure has the scope M.go.go.
    const auto outer = std::find_if(std::next(part), unit, is_name);
    if (entry->allocation && outer != unit && makes_closure()) part = outer;
    const Scope scope(entry->scope.begin(), part.base());
    if (best.empty() || scope.size() < best.size()) best = scope;
  }
  return best;
}

Scope common_scope(const Entries& entries) {
  if (entries.empty()) return {};
  Scope scope = entries.front()->scope;
  for (const OuterEntry* entry : entries)
    scope.erase(std::ranges::mismatch(scope, entry->scope).in1, scope.end());
  return scope;
}

// Returns the entries' common scope, cut after its innermost anonymous function or method. The body
// of a lazy value or of a binding operator has only the scope of the code around it.
Scope anonymous_scope(const Entries& entries) {
  Scope scope = common_scope(entries);
  const auto function = std::find_if(scope.rbegin(), scope.rend(), starts_function);
  if (function != scope.rend()) scope.erase(function.base(), scope.end());
  return scope;
}

Definition from_symbol(const ocaml::SymbolParts& symbol, Entries& entries, UnitOptions options,
                       const std::function<bool()>& makes_closure) {
  if (symbol.is_top_level()) {
    std::erase_if(entries, [&](const OuterEntry* entry) {
      return !entry->scope.empty() && !ocaml::is_in_module(entry->scope, symbol.module);
    });
    Scope unit = entries.empty() ? Scope() : entries.front()->scope;
    unit.resize(std::min<std::size_t>(unit.size(), 1));
    return {Kind::kTopLevel, symbol.name, unit};
  }
  for (std::string_view name = symbol.name; !name.empty(); name = split_from(name)) {
    Scope scope = scope_named(entries, name, makes_closure);
    if (!scope.empty()) return {Kind::kNamed, std::string(name), std::move(scope)};
  }
  if (!options.debug && !options.flambda) {
    std::erase_if(entries, [&](const OuterEntry* entry) {
      return !entry->scope.empty() &&
             (!symbol.name.empty() || std::ranges::none_of(entry->scope, starts_function));
    });
  }
  // A symbol name that is in no debug record's scope comes from a pattern, or the compiler made it
  // up. OCaml's backtraces show such a function as anonymous, and so do we.
  Scope scope = anonymous_scope(entries);
  if (symbol.name.empty() || !scope.empty()) return {Kind::kAnonymous, "", std::move(scope)};
  return {Kind::kNamed, symbol.name};
}

Definition from_entries(const Entries& entries, const std::function<bool()>& makes_closure) {
  Scope scope = anonymous_scope(entries);
  const bool may_be_closures = std::ranges::all_of(
      entries, [&](const OuterEntry* entry) { return entry->allocation || entry->scope != scope; });
  const bool is_shared = std::ranges::any_of(
      entries, [&](const OuterEntry* entry) { return entry->scope != entries.front()->scope; });
  if (scope.empty() || (may_be_closures && !is_shared && makes_closure())) return {};
  if (scope.size() == 1) return {Kind::kTopLevel, "entry", std::move(scope)};
  if (starts_function(scope.back())) return {Kind::kAnonymous, "", std::move(scope)};
  return {Kind::kNamed, ocaml::as_written(scope.back()), std::move(scope)};
}

// Sets a definition's file and positions. Line directives can spread one function over several
// files, as in a generated parser, so only the positions in one file count.
void place(Definition& definition, const CompiledFunction& function, Entries entries) {
  std::erase_if(entries, [&](const OuterEntry* entry) {
    return !entry->position ||
           !(entry->scope.empty() || ocaml::encloses(definition.scope, entry->scope));
  });
  const std::optional<SourceLine>& start = function.start;
  const auto in_start_file = std::ranges::find_if(entries, [&](const OuterEntry* entry) {
    return start && base_name(entry->file) == base_name(start->file);
  });
  if (in_start_file != entries.end() || entries.empty()) {
    if (start) definition.start = start->position;
    definition.file = !entries.empty() ? (*in_start_file)->file
                      : start          ? start->file
                                       : std::string_view();
  } else {
    definition.file = entries.front()->file;
  }
  if (function.symbol && !start) definition.start = function.symbol->start;
  for (const OuterEntry* entry : entries) {
    if (entry->file != definition.file) continue;
    if (!definition.first_call || entry->position < definition.first_call)
      definition.first_call = entry->position;
    definition.last_call = std::max(definition.last_call, entry->position);
  }
}

}  // namespace

Definition find_definition(const CompiledFunction& function, UnitOptions options,
                           const std::function<bool()>& makes_closure) {
  Entries entries = own_entries(function, options);
  Definition definition = function.symbol
                              ? from_symbol(*function.symbol, entries, options, makes_closure)
                              : from_entries(entries, makes_closure);
  place(definition, function, std::move(entries));
  return definition;
}

std::string_view split_from(std::string_view name) {
  for (const std::string_view suffix : {"_inner", "_dps"}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return {};
}

}  // namespace ocs
