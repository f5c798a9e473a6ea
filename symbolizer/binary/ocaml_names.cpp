#include "symbolizer/binary/ocaml_names.h"

#include "symbolizer/ocaml/function_roles.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

using ocaml::DebugEntry;
using ocaml::Scope;

// The compiler turns a local function with one call site into a jump. The debug info of its calls
// keeps the local function's scope, and has no entry for the enclosing function.
bool is_local_function(const Scope& enclosing, const Scope& scope) {
  return scope.size() > enclosing.size() && scope.size() > 2 &&
         !ocaml::is_module(scope.end()[-2]) && !ocaml::is_module(scope.back()) &&
         scope.back() != ocaml::kAnonymousPart && !ocaml::is_method(scope.back());
}

}  // namespace

OcamlNames::OcamlNames(const Binary& binary, const Symbols& symbols, Readers readers,
                       CacheEntry cache)
    : binary_(binary), symbols_(symbols), readers_(std::move(readers)), cache_(std::move(cache)) {
  if (binary.kind == ocaml::Kind::kNative)
    index_ = cache_.get("modules", [&] { return ModuleIndex(binary, symbols); });
}

std::vector<DebugEntry> OcamlNames::entries_of(const ocaml::Descriptor& site) const {
  return ocaml::read_debug_entries(binary_.data, binary_.frame_tables, site);
}

bool OcamlNames::is_ocaml(const Symbol& symbol) const {
  if (binary_.kind != ocaml::Kind::kNative) return false;
  return symbol.name.empty() ? binary_.frame_tables.call_range().contains(symbol.range.start)
                             : index_.module_at(symbol.range.start).has_value();
}

ModuleNames OcamlNames::compute_names(ModuleIndex::Module module) {
  if (!units_) units_ = units_of(symbols_);
  const std::string& name = index_.name_of(module);
  UnitOptions options{.flambda = index_.flambda()};
  std::vector<CompiledFunction> compiled;
  for (const AddressRange code : index_.functions_of(module)) {
    const std::optional<Symbol> symbol = symbols_.preceding(code.start);
    const bool is_named =
        symbol && symbol->range.start == code.start && symbol->range.end == code.end;
    CompiledFunction& function = compiled.emplace_back(
        CompiledFunction{code, ocaml::demangle(is_named ? symbol->name : "", *units_),
                         readers_.start_of(code.start)});
    options.debug |= function.start.has_value();
    for (const ocaml::Descriptor& descriptor : binary_.frame_tables.within(code)) {
      const auto entries = entries_of(descriptor);
      if (entries.empty()) continue;
      const auto [scope, file, position] = entries.back();
      function.entries.push_back(
          {ocaml::split_scope(scope), file, position, descriptor.allocation});
      options.debug |=
          descriptor.allocation ||
          (entries.size() > 1 && ocaml::is_in_module(function.entries.back().scope, name));
    }
  }
  return name_module(name, compiled, options, index_.inlined_from(module, binary_), readers_.code);
}

const ModuleNames& OcamlNames::names_of(ModuleIndex::Module module) {
  if (const auto known = modules_.find(module); known != modules_.end()) return known->second;
  return modules_[module] =
             cache_.get("module " + index_.name_of(module), [&] { return compute_names(module); });
}

std::pair<std::string, Position> OcamlNames::name_of(const Scope& scope, std::string_view file,
                                                     Position position) {
  std::string module = ocaml::source_path(scope.front());
  std::vector<const ModuleNames*> candidates;
  for (const ModuleIndex::Module namesake : index_.namesakes_of(module)) {
    if (ocaml::is_in_module(scope, index_.name_of(namesake)))
      candidates.push_back(&names_of(namesake));
  }
  if (candidates.size() > 1)
    std::erase_if(candidates, [&](const ModuleNames* names) { return !names->has_file(file); });
  for (const ModuleNames* names : candidates) {
    if (const auto* function = names->find(scope, file, position))
      return {function->name, function->definition.start};
  }
  if (candidates.size() == 1) module = candidates.front()->module();
  if (scope.size() == 1) return {module + ".entry", {}};
  return {ocaml::join_scope(module, std::span(scope).subspan(1)), {}};
}

std::vector<SourceFrame> OcamlNames::frames_at(const Symbol& symbol,
                                               const ocaml::Descriptor& site) {
  const auto module = index_.module_at(symbol.range.start);
  if (!module) return {{}};
  const ModuleNames& names = names_of(*module);
  const ModuleNames::Function* function = names.at(symbol.range.start);
  if (function == nullptr) return {{}};
  const Definition& definition = function->definition;
  std::vector<SourceFrame> frames = {
      {function->is_foreign_copy
           ? name_of(definition.scope, definition.file, definition.position()).first
           : function->name,
       definition.file}};
  std::vector<DebugEntry> entries = entries_of(site);
  if (entries.empty()) return frames;

  const DebugEntry outer = entries.back();
  const Scope scope = ocaml::split_scope(outer.function);
  const bool own = scope.empty() || site.allocation || ocaml::encloses(definition.scope, scope);
  // Without -g, the calls of a lazy body look like those of a function inlined into it.
  const bool unclear = definition.scope.empty() && definition.kind != Definition::Kind::kNamed &&
                       ocaml::is_in_module(scope, names.module());
  if (own ? site.allocation || !is_local_function(definition.scope, scope) : unclear) {
    if (own && outer.file == definition.file) {
      frames[0].line = outer.position.line;
      frames[0].column = outer.position.column;
    }
    entries.pop_back();
  }
  for (auto entry = entries.rbegin(); entry != entries.rend() && !entry->function.empty();
       ++entry) {
    auto [name, start] = name_of(ocaml::split_scope(entry->function), entry->file, entry->position);
    // A debug entry at a function's very start belongs to flambda's wrapper or closure for it.
    if (index_.flambda() && start && start == entry->position) continue;
    frames.push_back(
        {std::move(name), std::string(entry->file), entry->position.line, entry->position.column});
  }
  return frames;
}

SourceFrame OcamlNames::definition_of(const Symbol& symbol) {
  SourceFrame frame = frames_at(symbol, {}).front();
  const auto module = index_.module_at(symbol.range.start);
  if (!module) return frame;
  if (const auto* function = names_of(*module).at(symbol.range.start))
    frame.line = function->definition.position().line;
  return frame;
}

SourceFrame OcamlNames::awaiter_at(const Symbol& symbol) {
  if (const auto inlined =
          ocaml::find_inlined_awaiter(binary_.data, binary_.frame_tables, symbol.range)) {
    const auto [name, start] =
        name_of(ocaml::split_scope(inlined->function), inlined->file, inlined->position);
    return {name, std::string(inlined->file), (start ? start : inlined->position).line};
  }
  SourceFrame frame = definition_of(symbol);
  const auto owner = index_.module_at(symbol.range.start);
  const std::string module = owner ? index_.name_of(*owner) : "";
  if (!ocaml::is_lwt_bind(frame.function) || module == "Lwt") return frame;
  // flambda has copied Lwt's callback here, for one function, which the copy calls directly.
  const std::vector<Address> used = readers_.code.functions_used_by(
      {symbol.range.start, ocaml::find_guarded_call(binary_.frame_tables, symbol.range)});
  for (auto address = used.rbegin(); address != used.rend(); ++address) {
    const std::optional<Symbol> callee = symbols_.preceding(*address);
    if (!callee || callee->range.start != *address || !is_ocaml(*callee)) continue;
    frame = definition_of(*callee);
    if (!ocaml::is_lwt_plumbing(frame.function)) return frame;
  }
  return {module + ".(fun)"};
}

}  // namespace ocs
