#include "symbolizer/binary/ocaml_names.h"

#include <unordered_set>

#include "symbolizer/ocaml/function_roles.h"
#include "symbolizer/ocaml/libraries.h"

namespace ocs {
namespace {

using ocaml::DebugEntry;
using ocaml::Scope;

std::string last_part_of(std::string_view module) {
  return std::string(module.substr(module.rfind('.') + 1));
}

std::string module_of_scope(std::string_view scope) {
  return ocaml::source_path(scope.substr(0, scope.find('.')));
}

// The compiler turns a local function with one call site into a jump. The debug info of its calls
// keeps the local function's scope, and has no entry for the enclosing function.
bool is_local_function(const Scope& enclosing, const Scope& scope) {
  return scope.size() > enclosing.size() && scope.size() > 2 &&
         !ocaml::is_module(scope.end()[-2]) && !ocaml::is_module(scope.back()) &&
         scope.back() != ocaml::kAnonymousPart && !ocaml::is_method(scope.back());
}

}  // namespace

OcamlNames::OcamlNames(const Binary& binary, const Symbols& symbols, Readers readers)
    : binary_(binary), symbols_(symbols), readers_(std::move(readers)) {
  if (binary.kind != ocaml::Kind::kNative) return;
  for (const Symbol& label : symbols.ocaml_labels()) {
    if (const auto unit = ocaml::unit_of_label(label.name, "frametable")) units_.insert(*unit);
    flambda_ |= ocaml::is_flambda_label(label.name);
  }
  index_functions();
  index_inlined_entries();
}

std::vector<DebugEntry> OcamlNames::entries_of(const ocaml::Descriptor& site) const {
  return ocaml::read_debug_entries(binary_.data, binary_.frame_tables, site);
}

bool OcamlNames::is_ocaml(const Symbol& symbol) const {
  if (binary_.kind != ocaml::Kind::kNative) return false;
  return symbol.name.empty() ? binary_.frame_tables.call_range().contains(symbol.range.start)
                             : ocaml::demangle(symbol.name, units_).has_value();
}

// Returns the function's OCaml module, from its symbol or its debug info, or an empty string.
std::string OcamlNames::module_of_function(const Symbol& symbol) const {
  if (!symbol.name.empty()) {
    const auto parts = ocaml::demangle(symbol.name, units_);
    return parts ? parts->module : "";
  }
  for (const ocaml::Descriptor& descriptor : binary_.frame_tables.within(symbol.range)) {
    const auto entries = entries_of(descriptor);
    if (!entries.empty()) return module_of_scope(entries.back().function);
  }
  return {};
}

void OcamlNames::index_functions() {
  const auto add = [&](const Symbol& symbol) {
    std::string module = module_of_function(symbol);
    if (!module.empty()) modules_[std::move(module)].functions.push_back(symbol);
  };
  for (const Symbol& symbol : symbols_.functions()) add(symbol);
  for (const AddressRange& code : binary_.functions) {
    // An OCaml function's stub that grows the stack can lie just before its symbol.
    const Symbol* symbol = symbols_.preceding(code.end - 1);
    if (symbol == nullptr || symbol->range.end <= code.start) add({"", code});
  }
  for (auto& [name, module] : modules_) {
    std::ranges::sort(module.functions, {},
                      [](const Symbol& symbol) { return symbol.range.start; });
    by_last_part_.emplace(last_part_of(name), name);
  }
}

void OcamlNames::index_inlined_entries() {
  // A compilation unit has one copy of each scope's name, so that string's address and the line
  // identify an inlined debug entry.
  std::unordered_set<std::uint64_t> seen;
  for (const ocaml::Descriptor& descriptor : binary_.frame_tables.descriptors) {
    if (!ocaml::has_inlined_entries(binary_.data, binary_.frame_tables, descriptor)) continue;
    const auto entries = entries_of(descriptor);
    for (std::size_t i = 0; i + 1 < entries.size(); i++) {
      const DebugEntry& entry = entries[i];
      const auto text = reinterpret_cast<std::uintptr_t>(entry.function.data());
      if (!entry.function.empty() && seen.insert(text << 20 ^ entry.position.line).second)
        inlined_[last_part_of(module_of_scope(entry.function))].push_back(entry);
    }
  }
}

const ModuleNames& OcamlNames::names_of(const std::string& name, Module& module) {
  if (module.names) return *module.names;
  UnitOptions options{.flambda = flambda_};
  std::vector<CompiledFunction> compiled;
  for (const Symbol& symbol : module.functions) {
    CompiledFunction& function = compiled.emplace_back(CompiledFunction{
        symbol.range, ocaml::demangle(symbol.name, units_), readers_.start_of(symbol.range.start)});
    options.debug |= function.start.has_value();
    for (const ocaml::Descriptor& descriptor : binary_.frame_tables.within(symbol.range)) {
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
  return module.names.emplace(name, compiled, options, inlined_[last_part_of(name)], readers_.code);
}

std::pair<std::string, Position> OcamlNames::name_of(const Scope& scope, std::string_view file,
                                                     Position position) {
  std::string module = ocaml::source_path(scope.front());
  std::vector<const ModuleNames*> candidates;
  for (auto [entry, end] = by_last_part_.equal_range(last_part_of(module)); entry != end; ++entry) {
    if (ocaml::is_in_module(scope, entry->second))
      candidates.push_back(&names_of(entry->second, modules_.at(entry->second)));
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
  const auto module = modules_.find(module_of_function(symbol));
  if (module == modules_.end()) return {{}};
  const ModuleNames& names = names_of(module->first, module->second);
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
    if (flambda_ && start && start == entry->position) continue;
    frames.push_back(
        {std::move(name), std::string(entry->file), entry->position.line, entry->position.column});
  }
  return frames;
}

SourceFrame OcamlNames::definition_of(const Symbol& symbol) {
  SourceFrame frame = frames_at(symbol, {}).front();
  const auto module = modules_.find(module_of_function(symbol));
  if (module == modules_.end()) return frame;
  if (const auto* function = names_of(module->first, module->second).at(symbol.range.start))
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
  const std::string module = module_of_function(symbol);
  if (!ocaml::is_lwt_bind(frame.function) || module == "Lwt") return frame;
  // flambda has copied Lwt's callback here, for one function, which the copy calls directly.
  const std::vector<Address> used = readers_.code.functions_used_by(
      {symbol.range.start, ocaml::find_guarded_call(binary_.frame_tables, symbol.range)});
  for (auto address = used.rbegin(); address != used.rend(); ++address) {
    const Symbol* callee = symbols_.preceding(*address);
    if (callee == nullptr || callee->range.start != *address || !is_ocaml(*callee)) continue;
    frame = definition_of(*callee);
    if (!ocaml::is_lwt_plumbing(frame.function)) return frame;
  }
  return {module + ".(fun)"};
}

}  // namespace ocs
