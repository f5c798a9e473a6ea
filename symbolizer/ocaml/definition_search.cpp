#include "symbolizer/ocaml/definition_search.h"

#include "symbolizer/base/text.h"

namespace ocs {
namespace {

// The source range of a function, or if that is unknown, the range between its neighbours.
struct Bounds {
  Position first;
  Position last;
};

Bounds bounds_of(const DefinitionSearch& module, std::size_t index) {
  const Definition& own = module.at(index);
  if (own.position()) return {own.position(), std::max(own.position(), own.last_call)};
  const auto place_of = [&](std::size_t i) {
    const Definition& other = module.at(i);
    return other.kind == Definition::Kind::kTopLevel ? Position() : other.position();
  };
  Bounds bounds;
  for (std::size_t i = index; i < module.count && !bounds.last; i++) bounds.last = place_of(i);
  if (!bounds.last) bounds.last = {UINT32_MAX};
  for (std::size_t i = index; i > 0; i--) {
    if (const Position before = place_of(i - 1))
      return {std::min(before, bounds.last), bounds.last};
  }
  return bounds;
}

}  // namespace

std::optional<std::size_t> DefinitionSearch::find_nearest(std::string_view key,
                                                          const ocaml::Scope& scope,
                                                          std::string_view file, Position position,
                                                          bool or_without_scope) const {
  const auto as_number = [](Position place) {
    return std::int64_t{place.line} * 65536 + place.column;
  };
  const auto last_name = [&](std::uint32_t i) { return std::string_view(at(i).last_name); };
  std::optional<std::size_t> best;
  std::pair<std::int64_t, bool> least{INT64_MAX, true};
  for (auto entry = std::ranges::lower_bound(by_last_name, key, {}, last_name);
       entry != by_last_name.end() && last_name(*entry) == key; ++entry) {
    const Definition& definition = at(*entry);
    const bool scopeless = definition.scope.empty();
    if (scopeless ? !or_without_scope : definition.scope != scope) continue;
    const bool in_file = definition.file.empty() || base_name(definition.file) == base_name(file);
    if ((scopeless && !in_file) || (in_file && position && position < definition.start)) continue;
    const auto [first, last] = bounds_of(*this, *entry);
    const std::int64_t outside = std::max<std::int64_t>(
        {as_number(first) - as_number(position), as_number(position) - as_number(last), 0});
    // flambda deletes a function that it has inlined everywhere, so the nearest anonymous function
    // may be the wrong one.
    const bool needs_proof = key.empty() && (flambda || (scopeless && !definition.start));
    if (needs_proof && outside != 0 && position.line != definition.start.line) continue;
    const std::pair distance(!in_file           ? INT64_MAX - 1
                             : definition.start ? as_number(position) - as_number(definition.start)
                                                : outside,
                             scopeless);
    if (distance == least) best.reset();
    if (distance < least) std::tie(best, least) = std::pair(*entry, distance);
  }
  return best;
}

}  // namespace ocs
