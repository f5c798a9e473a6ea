// Finds the source function of a closure, and matches its values with the captured variables.
#include "heap/types/variables.h"
#include "symbolizer/ocaml/mangling.h"

namespace ocs::heap {
namespace {

// The closures of one function are matched in at most this many ways.
constexpr std::size_t kMaxSolutions = 1000;

// Returns the functions whose compiled code could have a call at this position. A local function
// that is only called in tail position becomes part of the one around it.
std::set<cmt::FunctionId> owners_of(const cmt::Unit& unit, Position position) {
  std::set<cmt::FunctionId> owners;
  for (const cmt::Site& site : sites_at(unit, position)) {
    cmt::FunctionId id = site.function;
    while (owners.insert(id).second && unit.functions[id].name != cmt::Name::kEmpty)
      id = unit.functions[id].parent;
  }
  return owners;
}

// Returns the variables that each value is, in some matching of all values with all the certain
// variables. `fitting` has the variables that each value could be on its own. A set of variables is
// a bit mask, and the result is empty if there is no such matching.
std::vector<std::uint32_t> find_matchings(std::span<const std::uint32_t> fitting,
                                          std::uint32_t certain) {
  const auto for_each_step = [&](std::size_t value, std::uint32_t taken, const auto& visit) {
    for (std::uint32_t free = fitting[value] & ~taken; free != 0; free &= free - 1)
      visit(free & -free);
  };
  std::vector<std::set<std::uint32_t>> taken_by_first(fitting.size() + 1);
  taken_by_first[0] = {0};
  for (std::size_t i = 0; i < fitting.size(); i++) {
    for (const std::uint32_t taken : taken_by_first[i])
      for_each_step(i, taken,
                    [&](std::uint32_t bit) { taken_by_first[i + 1].insert(taken | bit); });
  }
  std::erase_if(taken_by_first.back(),
                [&](std::uint32_t taken) { return (certain & ~taken) != 0; });
  if (taken_by_first.back().empty()) return {};
  std::vector<std::uint32_t> possible(fitting.size());
  for (std::size_t i = fitting.size(); i-- > 0;) {
    std::erase_if(taken_by_first[i], [&](std::uint32_t taken) {
      std::uint32_t good = 0;
      for_each_step(i, taken, [&](std::uint32_t bit) {
        if (taken_by_first[i + 1].contains(taken | bit)) good |= bit;
      });
      possible[i] |= good;
      return good == 0;
    });
  }
  return possible;
}

}  // namespace

// A partial application is compiled to a function that the source does not have.
bool Variables::may_apply_partially(const LoadedUnit& unit, Position position) {
  return unit.implementation &&
         std::ranges::any_of(sites_at(*unit.implementation, position), [&](const cmt::Site& site) {
           const Module* scope = site.is_application ? scope_of(unit, site.function) : nullptr;
           if (scope == nullptr) return site.is_application;
           Types& types = layouts_.types;
           const Type& result = types[types.expand(types.instantiate(site.type, *scope))];
           return !result.is_known() || result.kind == Type::Kind::kArrow ||
                  result.missing != nullptr;
         });
}

// The function is known by its name, its arity, and the positions of its calls or of its start.
Variables::Code Variables::find_code(Address address, int arity) {
  const LoadedUnit* loaded = units_.at(address);
  Code code{loaded, kNone<cmt::FunctionId>, blame(loaded)};
  if (loaded == nullptr || !loaded->implementation ||
      blocks_.program.files.at(loaded->code->file).is_flambda)
    return code;
  const cmt::Unit& unit = *loaded->implementation;
  const Program::Function compiled = blocks_.program.function_around(address);
  if (compiled.code.start != address || may_apply_partially(*loaded, compiled.start)) return code;
  std::vector<std::set<cmt::FunctionId>> owners;
  for (const Program::Call& call : blocks_.program.calls_in(compiled.code)) {
    if (call.is_inlined && may_apply_partially(*loaded, call.position)) continue;
    if (auto found = owners_of(unit, call.position); !found.empty())
      owners.push_back(std::move(found));
  }
  std::vector<cmt::FunctionId> found;
  for (const cmt::Site& site : sites_at(unit, compiled.start)) found.push_back(site.created);
  if (!compiled.start)
    found = owners.empty() ? std::vector<cmt::FunctionId>()
                           : std::vector(owners[0].begin(), owners[0].end());
  std::erase_if(found, [&](cmt::FunctionId id) {
    return id == kNone<cmt::FunctionId> ||
           unit.functions[id].arity != static_cast<std::uint32_t>(std::max(arity, 1)) ||
           !is_compiled_from(compiled, unit, unit.functions[id]) ||
           std::ranges::any_of(owners, [&](const auto& set) { return !set.contains(id); });
  });
  if (found.size() == 1 && !unit.functions[found[0]].has_hidden_variables) code.function = found[0];
  return code;
}

Variables::Environment Variables::find_environment(const cmt::Function& function,
                                                   const Module& scope) {
  Environment environment;
  for (const auto& [name, stamp, type, is_certain] : function.captures) {
    Binding item{&scope};
    try {
      item = layouts_.types.modules.find_local(stamp, scope);
    } catch (const Error&) {
      return {};
    }
    environment.certain |= std::uint32_t{is_certain} << environment.variables.size();
    environment.variables.push_back(
        item.item != nullptr ? layouts_.field_of_item(item, item)
                             : Field{layouts_.types.instantiate(type, scope),
                                     layouts_.label(ocaml::as_written(scope.unit->names[name]))});
  }
  environment.first = layouts_.add(environment.variables).field;
  return environment;
}

// `skipped` is the number of the closure's children that come before its variables.
Cursor Variables::solve(const Environment& environment, std::span<const std::uint32_t> fitting,
                        std::size_t skipped) {
  std::vector<Field> fields(skipped);
  for (const std::uint32_t possible : find_matchings(fitting, environment.certain)) {
    Field field = environment.variables[static_cast<unsigned>(std::countr_zero(possible))];
    for (std::uint32_t rest = possible & (possible - 1); rest != 0; rest &= rest - 1) {
      const TypeId other =
          environment.variables[static_cast<unsigned>(std::countr_zero(rest))].type;
      field = other == field.type ? Field{other, layouts_.label("captured")} : Field();
    }
    fields.push_back(field);
  }
  return fields.size() == skipped ? Cursor() : layouts_.add(fields);
}

Cursor Variables::of_closure(Block closure, FieldId holder) {
  const ocaml::Release& release = *blocks_.program.release;
  const std::span<const Word> fields = blocks_.fields(closure);
  const std::optional<Word> address = release.closure_code(fields);
  if (!address) return {};
  auto known = codes_.find(*address);
  if (known == codes_.end())
    known = codes_.emplace(*address, find_code(*address, release.closure_arity(fields))).first;
  const auto [unit, id, otherwise] = known->second;
  if (unit == nullptr) return {layouts_.below_unknown(holder)};
  if (id == kNone<cmt::FunctionId>) return {otherwise};

  const Field place = layouts_[holder];
  const Module* instance =
      place.function == id && place.scope->owner == unit ? place.scope : nullptr;
  const auto [entry, added] = environments_.try_emplace({*address, instance});
  Environment& environment = entry->second;
  if (const Module* scope = !added ? nullptr : instance != nullptr ? instance : scope_of(*unit, id))
    environment = find_environment(scope->unit->functions[id], *scope);

  const std::span<const Word> values = release.closure_variables(fields);
  if (values.size() > environment.variables.size()) return {};
  fitting_.assign(values.size(), 0);
  for (std::size_t i = 0; i < values.size(); i++) {
    for (std::uint32_t j = 0; j < environment.variables.size(); j++)
      fitting_[i] |=
          std::uint32_t{layouts_.fits(FieldId{index_of(environment.first) + j}, values[i])} << j;
  }
  fitting_.push_back(
      static_cast<std::uint32_t>(release.closure_values(fields).size() - values.size()));
  if (const auto solved = environment.solutions.find(fitting_);
      solved != environment.solutions.end())
    return solved->second;
  if (environment.solutions.size() == kMaxSolutions) return {};
  return environment.solutions[fitting_] =
             solve(environment, std::span(fitting_).first(values.size()), fitting_.back());
}

}  // namespace ocs::heap
