#include "symbolizer/binary/module_index.h"

#include <numeric>
#include <unordered_map>
#include <unordered_set>

namespace ocs {
namespace {

std::string_view last_part_of(std::string_view module) {
  return module.substr(module.rfind('.') + 1);
}

std::string module_of_scope(std::string_view scope) {
  return ocaml::source_path(scope.substr(0, scope.find('.')));
}

// Returns the module that the debug info of a function's calls names, or an empty string.
std::string module_of_code(const Binary& binary, AddressRange code) {
  for (const ocaml::Descriptor& descriptor : binary.frame_tables.within(code)) {
    const auto entries = ocaml::read_debug_entries(binary.data, binary.frame_tables, descriptor);
    if (!entries.empty()) return module_of_scope(entries.back().function);
  }
  return {};
}

}  // namespace

ocaml::Units units_of(const Symbols& symbols) {
  ocaml::Units units;
  for (const Symbol& label : symbols.ocaml_labels()) {
    if (const auto unit = ocaml::unit_of_label(label.name, "frametable")) units.insert(*unit);
  }
  return units;
}

ModuleIndex::ModuleIndex(const Binary& binary, const Symbols& symbols) {
  for (const Symbol& label : symbols.ocaml_labels())
    flambda_ |= ocaml::is_flambda_label(label.name);
  index_functions(binary, symbols);
  index_inlined_entries(binary);
}

void ModuleIndex::index_functions(const Binary& binary, const Symbols& symbols) {
  std::unordered_map<std::string, std::vector<AddressRange>> modules;
  const ocaml::Units units = units_of(symbols);
  for (const Symbol& symbol : symbols.functions()) {
    if (auto parts = ocaml::demangle(symbol.name, units))
      modules[std::move(parts->module)].push_back(symbol.range);
  }
  for (const AddressRange& code : binary.functions) {
    // An OCaml function's stub that grows the stack can lie just before its symbol.
    const std::optional<Symbol> symbol = symbols.preceding(code.end - 1);
    if (!symbol || symbol->range.end <= code.start)
      modules[module_of_code(binary, code)].push_back(code);
  }
  modules.erase("");

  for (const auto& [name, code] : modules) names_.push_back(name);
  std::ranges::sort(names_, {},
                    [](std::string_view name) { return std::pair(last_part_of(name), name); });
  std::vector<Function> functions;
  for (Module module = 0; module < names_.size(); module++) {
    for (const AddressRange& code : modules.at(names_[module]))
      functions.push_back({code.start, static_cast<std::uint32_t>(code.size()), module});
  }
  std::ranges::stable_sort(functions, {}, &Function::start);
  std::vector<std::uint32_t> by_module(functions.size());
  std::iota(by_module.begin(), by_module.end(), 0);
  std::ranges::stable_sort(by_module, {}, [&](std::uint32_t i) { return functions[i].module; });
  functions_ = std::move(functions);
  by_module_ = std::move(by_module);
}

void ModuleIndex::index_inlined_entries(const Binary& binary) {
  // A compilation unit has one copy of each scope's name, so that string's address and the line
  // identify an inlined debug entry.
  std::unordered_set<std::uint64_t> seen;
  std::vector<Inlined> inlined;
  for (const ocaml::Descriptor& site : binary.frame_tables.descriptors) {
    if (!ocaml::has_inlined_entries(binary.data, binary.frame_tables, site)) continue;
    const auto entries = ocaml::read_debug_entries(binary.data, binary.frame_tables, site);
    for (std::uint32_t depth = 0; depth + 1 < entries.size(); depth++) {
      const ocaml::DebugEntry& entry = entries[depth];
      const auto text = reinterpret_cast<std::uintptr_t>(entry.function.data());
      if (entry.function.empty() || !seen.insert(text << 20 ^ entry.position.line).second) continue;
      const std::vector<Module> modules = namesakes_of(module_of_scope(entry.function));
      if (!modules.empty()) inlined.push_back({modules.front(), site.debug_offset, depth});
    }
  }
  std::ranges::stable_sort(inlined, {}, &Inlined::first_namesake);
  inlined_ = std::move(inlined);
}

std::optional<ModuleIndex::Module> ModuleIndex::module_at(Address function_start) const {
  const Function* found =
      std::ranges::lower_bound(functions_, function_start, {}, &Function::start);
  if (found == functions_.end() || found->start != function_start) return std::nullopt;
  return found->module;
}

std::vector<ModuleIndex::Module> ModuleIndex::namesakes_of(std::string_view name) const {
  const std::string_view part = last_part_of(name);
  std::vector<Module> modules;
  for (auto other = std::ranges::lower_bound(names_, part, {}, last_part_of);
       other != names_.end() && last_part_of(*other) == part; ++other)
    modules.push_back(static_cast<Module>(other - names_.begin()));
  return modules;
}

std::vector<AddressRange> ModuleIndex::functions_of(Module module) const {
  const auto module_of = [&](std::uint32_t i) { return functions_[i].module; };
  std::vector<AddressRange> code;
  for (const auto* i = std::ranges::lower_bound(by_module_, module, {}, module_of);
       i != by_module_.end() && module_of(*i) == module; ++i)
    code.push_back({functions_[*i].start, functions_[*i].start + functions_[*i].size});
  return code;
}

std::vector<ocaml::DebugEntry> ModuleIndex::inlined_from(Module module,
                                                         const Binary& binary) const {
  const Module first = namesakes_of(name_of(module)).at(0);
  std::vector<ocaml::DebugEntry> entries;
  for (const Inlined* site =
           std::ranges::lower_bound(inlined_, first, {}, &Inlined::first_namesake);
       site != inlined_.end() && site->first_namesake == first; ++site) {
    entries.push_back(ocaml::read_debug_entries(binary.data, binary.frame_tables,
                                                {.debug_offset = site->debug_offset})
                          .at(site->depth));
  }
  return entries;
}

}  // namespace ocs
