// Finds the variables and results that a call's frame could hold, and chooses among them.
#include "heap/types/variables.h"
#include "symbolizer/ocaml/mangling.h"
#include "symbolizer/ocaml/scope.h"

namespace ocs::heap {
namespace {

// A frame with more candidates than this gives no type.
constexpr std::size_t kMaxLocals = 400;

}  // namespace

// The compiler splits the body from a function with optional parameters, under a longer name.
bool is_compiled_from(const Program::Function& compiled, const cmt::Unit& unit,
                      const cmt::Function& source) {
  const std::string name = ocaml::as_written(unit.names[source.name]);
  if (compiled.code.size() == 0 || (compiled.name != name && compiled.name != name + "_inner"))
    return false;
  return source.arity == 0 || !compiled.start || compiled.start == source.start;
}

FieldId Variables::blame(const LoadedUnit* unit) {
  return layouts_.field(
      layouts_.types.unknown(unit != nullptr && unit->lacks_file() ? unit : nullptr));
}

const Module* Variables::scope_of(const LoadedUnit& unit, cmt::FunctionId function) try {
  if (!unit.implementation) return nullptr;
  return &layouts_.types.modules.instance(unit, *unit.implementation,
                                          unit.implementation->functions[function].scope);
} catch (const Error&) {
  return nullptr;
}

// A variable of an unknown type fits any value, and so leaves the others without a type.
FieldId Variables::choose(std::span<const FieldId> candidates, Word value,
                          std::string_view unnamed) {
  std::optional<FieldId> chosen;
  bool has_one_name = true;
  for (const FieldId candidate : candidates) {
    if (!layouts_.fits(candidate, value)) continue;
    if (chosen && layouts_[*chosen].type != layouts_[candidate].type) return FieldId::kUnknown;
    has_one_name &= !chosen && layouts_[candidate].label != LabelId::kEmpty;
    chosen = candidate;
  }
  if (!chosen || has_one_name) return chosen.value_or(FieldId::kUnknown);
  return layouts_.field(layouts_[*chosen].type, unnamed);
}

// The frame of an inlined call also has the variables of the function that was inlined.
Variables::Frame Variables::find_frame(Address call) {
  const LoadedUnit* loaded = units_.at(call);
  Frame none{{}, blame(loaded)};
  const std::vector<Program::Call> calls = blocks_.program.calls_in({call, call + 1});
  if (loaded == nullptr || !loaded->implementation || calls.size() != 1 || calls[0].is_inlined ||
      blocks_.program.files.at(loaded->code->file).is_flambda ||
      !ocaml::is_in_module(ocaml::split_scope(calls[0].function), loaded->code->module))
    return none;
  const cmt::Unit& unit = *loaded->implementation;
  const Program::Function compiled = blocks_.program.function_around(call);
  std::set<cmt::LocalId> seen;
  std::set<FieldId> candidates;
  for (const cmt::Site& site : sites_at(unit, calls[0].position)) {
    const Module* scope = scope_of(*loaded, site.function);
    // A local function that is called once becomes part of its caller, whose variables then differ
    // from those where it was defined.
    const cmt::Function& function = unit.functions[site.function];
    if (scope == nullptr || function.has_hidden_variables ||
        !is_compiled_from(compiled, unit, function))
      return none;
    for (cmt::LocalId id = site.locals; id != kNone<cmt::LocalId> && seen.insert(id).second;
         id = unit.locals[id].outer) {
      if (seen.size() > kMaxLocals) return none;
      const FieldId local = layouts_.field(layouts_.types.instantiate(unit.locals[id].type, *scope),
                                           ocaml::as_written(unit.names[unit.locals[id].name]));
      candidates.insert(local);
      // A `ref` or the like that does not escape has no block, and the frame holds its contents.
      if (const std::optional<TypeId> contents = layouts_.only_field_of(local))
        candidates.insert(layouts_.field(*contents));
    }
  }
  return {{candidates.begin(), candidates.end()}};
}

// A frame also holds its own closure and partial applications, which are no variables.
FieldId Variables::of_frame(Address call, Word value) {
  auto known = frames_.find(call);
  if (known == frames_.end()) known = frames_.emplace(call, find_frame(call)).first;
  const auto& [candidates, otherwise] = known->second;
  if (candidates.empty()) return otherwise;
  const auto [kind, block] = blocks_.resolve(value);
  if (kind != Blocks::Kind::kBlock || blocks_.header(block).tag() == ocaml::kClosureTag ||
      blocks_.as_buffer(block) != nullptr)
    return FieldId::kUnknown;
  return choose(candidates, value, "local");
}

FieldId Variables::of_result(const LoadedUnit& unit, Position origin, Word value) {
  if (!unit.implementation || !origin) return FieldId::kUnknown;
  std::vector<FieldId> candidates;
  for (const cmt::Site& site : sites_at(*unit.implementation, origin)) {
    const Module* scope = scope_of(unit, site.function);
    candidates.push_back(scope == nullptr
                             ? FieldId::kUnknown
                             : layouts_.field(layouts_.types.instantiate(site.type, *scope)));
  }
  return choose(candidates, value, "value");
}

}  // namespace ocs::heap
