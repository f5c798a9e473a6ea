#include "symbolizer/names/ocaml_names.h"

#include <fmt/core.h>

#include "symbolizer/base/text.h"

namespace ocs {
namespace {

using ocaml::DebugEntry;

constexpr std::string_view kAnonymous = ".(fun)";

std::string_view unit_of(std::string_view path) { return path.substr(0, path.find('.')); }

// A pack adds to the front of the module in symbols only.
bool is_in_module(std::string_view definition, const std::string& module) {
  const std::string unit = ocaml::source_path(unit_of(definition));
  return module == unit || module.ends_with("." + unit);
}

// Whether the path ends in the symbol's own name. The body of a function with optional arguments is
// split off under the suffix "_inner".
bool names_itself(std::string_view path, std::string_view name) {
  constexpr std::string_view kInner = "_inner";
  const auto ends_in = [&](std::string_view last) {
    return path.ends_with(fmt::format(".{}", last));
  };
  return name.empty() || ends_in(name) ||
         (name.ends_with(kInner) && ends_in(name.substr(0, name.size() - kInner.size())));
}

// Of the outermost entries of the function's calls, the one that best speaks for the function. A
// closure's allocation bears the closure's name, so calls come first, and then short paths.
std::optional<DebugEntry> find_definition(const Binary& binary, AddressRange range,
                                          const std::optional<ocaml::SymbolParts>& symbol) {
  std::optional<DebugEntry> best;
  std::tuple<bool, bool, std::size_t, std::uint32_t> best_rank;
  for (const ocaml::Descriptor& descriptor : binary.frame_tables.within(range)) {
    const auto entries = ocaml::read_debug_entries(binary.data, binary.frame_tables, descriptor);
    if (entries.empty()) continue;
    const DebugEntry& outer = entries.back();
    if (symbol && !outer.function.empty() && !is_in_module(outer.function, symbol->module))
      continue;
    const bool other_name = symbol && !names_itself(outer.function, symbol->name);
    // Without -g, a call in inlined code may have no entry for the function that it is in.
    if (other_name && !outer.function.empty() && !outer.function.ends_with(kAnonymous)) continue;
    const std::tuple rank(other_name, descriptor.allocation, outer.function.size(), outer.line);
    if (!best || rank < best_rank) {
      best = outer;
      best_rank = rank;
    }
  }
  return best;
}

std::string with_line(std::string path, std::uint32_t line) {
  if (line != 0 && path.ends_with(kAnonymous))
    path.insert(path.size() - 1, fmt::format(":{}", line));
  return path;
}

}  // namespace

OcamlFunction name_ocaml_function(const Binary& binary, AddressRange range,
                                  const std::optional<ocaml::SymbolParts>& symbol,
                                  const std::optional<SourceLine>& start) {
  const DebugEntry definition = find_definition(binary, range, symbol).value_or(DebugEntry{});
  OcamlFunction function{
      .name = {}, .file = std::string(definition.file), .definition = definition.function};
  if (function.file.empty() && start) function.file = start->file;
  const bool starts_in_file = start && base_name(start->file) == base_name(function.file);
  const std::uint32_t line = starts_in_file ? start->line : definition.line;

  if (!symbol) {
    function.name = with_line(ocaml::source_path(definition.function), line);
    return function;
  }
  std::string_view path = definition.function.substr(unit_of(definition.function).size());
  if (symbol->name == "entry") path = {};
  if (!path.empty() && names_itself(path, symbol->name)) {
    function.name = with_line(symbol->module + std::string(path), line);
  } else if (!symbol->name.empty()) {
    // To the debug records, a function that a pattern binds is anonymous.
    if (path.ends_with(kAnonymous)) path.remove_suffix(kAnonymous.size());
    function.name = fmt::format("{}{}.{}", symbol->module, path, symbol->name);
  } else if (line != 0) {
    function.name = with_line(symbol->module + std::string(kAnonymous), line);
  } else {
    function.name = fmt::format("{}.(fun@{:#x})", symbol->module, range.start);
  }
  return function;
}

std::vector<SourceFrame> frames_at_call(const Binary& binary, const OcamlFunction& function,
                                        const ocaml::Descriptor& descriptor) {
  std::vector<SourceFrame> frames = {{function.name, function.file}};
  auto entries = ocaml::read_debug_entries(binary.data, binary.frame_tables, descriptor);
  if (entries.empty()) return frames;

  // A closure's allocation bears the closure's name, which starts with that of the function.
  const DebugEntry& outer = entries.back();
  const bool own = !function.definition.empty() && outer.function.starts_with(function.definition);
  if (own || outer.function.empty() || descriptor.allocation) {
    if (outer.file == function.file)
      frames[0] = {function.name, function.file, outer.line, outer.column};
    entries.pop_back();
  }
  for (auto entry = entries.rbegin(); entry != entries.rend() && !entry->function.empty();
       ++entry) {
    frames.push_back({ocaml::source_path(entry->function), std::string(entry->file), entry->line,
                      entry->column});
  }
  return frames;
}

}  // namespace ocs
