#include "symbolizer/ocaml/module_names.h"

#include "symbolizer/base/wire.h"
#include "symbolizer/ocaml/definition_search.h"

namespace ocs {

void transfer(auto& wire, Position& m) { wire(m.line, m.column); }
void transfer(auto& wire, ModuleNames::Function& m) {
  Definition& source = m.definition;
  wire(m.code, m.name, m.is_foreign_copy, source.kind, source.last_name, source.scope, source.file,
       source.start, source.first_call, source.last_call);
}

ModuleNames::ModuleNames(std::string module, bool flambda, std::span<Function> functions,
                         std::vector<std::uint32_t> by_last_name)
    : module_(std::move(module)), flambda_(flambda), by_last_name_(std::move(by_last_name)) {
  WireWriter writer;
  std::vector<Place> places;
  for (Function& each : functions) {
    places.push_back({each.code.start, writer.bytes.size()});
    writer(each);
  }
  places_ = std::move(places);
  encoded_ = std::vector(writer.bytes.begin(), writer.bytes.end());
}

const ModuleNames::Function& ModuleNames::function(std::size_t index) const {
  if (index >= places_.size()) throw Error("its names are corrupt");
  const auto [entry, added] = decoded_.try_emplace(index);
  if (added) WireReader{ByteReader(encoded_.bytes()).skip(places_[index].offset)}(entry->second);
  return entry->second;
}

const ModuleNames::Function* ModuleNames::find(const ocaml::Scope& scope, std::string_view file,
                                               Position position) const {
  if (scope.size() < 2) return nullptr;
  const DefinitionSearch search{
      places_.size(), [&](std::size_t i) -> const Definition& { return function(i).definition; },
      by_last_name_, flambda_};
  const std::string_view last = scope.back();
  std::optional<std::size_t> found;
  if (last != ocaml::kAnonymousPart)
    found =
        search.find_nearest(ocaml::is_method(last) ? std::string(last) : ocaml::as_written(last),
                            scope, file, position, false);
  // A function with a named scope can still have an anonymous symbol, as in `let f x = ... in f`.
  if (!found) found = search.find_nearest("", scope, file, position, false);
  return found ? &function(*found) : nullptr;
}

const ModuleNames::Function* ModuleNames::at(Address start) const {
  const Place* found = std::ranges::lower_bound(places_, start, {}, &Place::start);
  if (found == places_.end() || found->start != start) return nullptr;
  return &function(static_cast<std::size_t>(found - places_.begin()));
}

bool ModuleNames::has_file(std::string_view file) const {
  for (std::size_t i = 0; i < places_.size(); i++) {
    if (!function(i).is_foreign_copy && function(i).definition.file == file) return true;
  }
  return false;
}

}  // namespace ocs
