#include "heap/types/types.h"

#include "symbolizer/base/nesting.h"
#include "symbolizer/ocaml/mangling.h"

namespace ocs::heap {
namespace {

// Polymorphic recursion can make types of any depth. Coq needs about 30,000 types.
constexpr unsigned kMaxTypeDepth = 12;
constexpr std::size_t kMaxTypes = 500'000;
constexpr std::uint64_t kMaxTypeSteps = 50'000'000;
constexpr int kMaxAbbreviations = 32;

const ocaml::Container* container_of(std::string_view unit, std::string_view name) {
  const auto* found = std::ranges::find_if(ocaml::kContainers, [&](const auto* container) {
    return container->type == name && container->unit == unit;
  });
  return found == ocaml::kContainers.end() ? nullptr : *found;
}

bool is_abbreviation(const Type& type) {
  return type.kind == Type::Kind::kDeclared &&
         type.declaration().kind == cmt::Declaration::Kind::kAbstract &&
         type.declaration().manifest != kNone<cmt::TypeId>;
}

// Returns whether a declaration only gives another name to a type, as `type 'a t = 'a M.t` does.
bool is_renaming(const cmt::Unit& unit, const cmt::Declaration& declaration) {
  if (declaration.manifest == kNone<cmt::TypeId>) return false;
  const cmt::Type& manifest = unit.types[declaration.manifest];
  return manifest.kind == cmt::Type::Kind::kUnknown ||
         (manifest.kind == cmt::Type::Kind::kNamed &&
          std::ranges::equal(unit.parts_of(manifest), declaration.parameters, {},
                             &cmt::Part::type));
}

}  // namespace

TypeId Types::intern(Type type) {
  type.is_complete = type.is_known();
  for (const auto& [name, part] : type.parts) {
    if (part == kNone<TypeId>) continue;
    type.depth = std::max(type.depth, static_cast<std::uint8_t>((*this)[part].depth + 1));
    type.is_complete &= (*this)[part].is_complete || type.kind == Type::Kind::kArrow;
  }
  if (const auto known = ids_.find(type); known != ids_.end()) return known->second;
  if (type.depth > kMaxTypeDepth || types_.size() == kMaxTypes) return TypeId::kUnknown;
  const auto entry = ids_.try_emplace(std::move(type)).first;
  return entry->second = types_.add(&entry->first);
}

// A GADT's constructor has variables of its own, which its result type relates to the parameters.
Substitution Types::bind_parameters(const Type& type, const cmt::Constructor* constructor) {
  const cmt::Unit& unit = *type.module->unit;
  Substitution variables;
  const auto bind = [&](cmt::TypeId variable, std::size_t index) {
    if (variable != kNone<cmt::TypeId> && unit.types[variable].kind == cmt::Type::Kind::kUnknown)
      variables.emplace(variable, type.argument(index));
  };
  std::size_t index = 0;
  if (constructor != nullptr && constructor->result != kNone<cmt::TypeId>) {
    for (const cmt::Part& part : unit.parts_of(unit.types[constructor->result]))
      bind(part.type, index++);
  } else {
    for (const cmt::TypeId parameter : type.declaration().parameters) bind(parameter, index++);
  }
  return variables;
}

// NOLINTBEGIN(misc-no-recursion): types nest, and `level` and Nesting bound the depth.
// A type is named by its definition, so that all its aliases share a row.
TypeId Types::declared(Binding binding, std::vector<Type::Part> arguments) {
  const Nesting nesting(depth_);
  const auto [module, item] = binding;
  if (item == nullptr || item->declaration == kNone<cmt::DeclarationId>)
    return unknown(module->missing());
  const std::string unit = ocaml::source_path(module->owner->name);
  const std::string& name = module->unit->names[item->name];
  if (unit == "Stdlib.Obj" && name == "t") return TypeId::kUnknown;
  Type type{.kind = Type::Kind::kDeclared,
            .parts = std::move(arguments),
            .module = module,
            .item = item,
            .missing = module->missing()};
  const cmt::Declaration& declaration = type.declaration();
  if (declaration.manifest == kNone<cmt::TypeId>) type.container = container_of(unit, name);
  if (!is_renaming(*module->unit, declaration)) return intern(std::move(type));
  Substitution variables = bind_parameters(type);
  const TypeId id = convert(declaration.manifest, *module, variables, 0);
  const Type& target = (*this)[id];
  // A module's `t` is better known than an abbreviation beside it, as in Hashtbl.Make.
  const bool keeps_name = target.is_known()
                              ? name == "t" && target.module == module && is_abbreviation(target)
                              : !is_abbreviation(type);
  return keeps_name ? intern(std::move(type)) : id;
}

// `seen` has the types that have been converted, and an unknown one for those under way.
TypeId Types::convert(cmt::TypeId id, const Module& scope, Substitution& seen, unsigned level) {
  if (id == kNone<cmt::TypeId> || level > kMaxTypeDepth || ++steps_ > kMaxTypeSteps)
    return TypeId::kUnknown;
  const auto [entry, added] = seen.try_emplace(id, TypeId::kUnknown);
  const cmt::Unit& unit = *scope.unit;
  const cmt::Type& source = unit.types[id];
  if (!added || source.kind == cmt::Type::Kind::kUnknown) return entry->second;
  std::vector<Type::Part> parts;
  for (const auto& [name, part] : unit.parts_of(source)) {
    parts.push_back(
        {unit.names[name],
         part == kNone<cmt::TypeId> ? kNone<TypeId> : convert(part, scope, seen, level + 1)});
  }
  if (source.kind != cmt::Type::Kind::kNamed) {
    constexpr std::array kKinds = {
        Type::Kind::kUnknown, Type::Kind::kDeclared,           Type::Kind::kTuple,
        Type::Kind::kArrow,   Type::Kind::kPolymorphicVariant, Type::Kind::kOpenVariant};
    const Type::Kind kind = kKinds.at(static_cast<std::size_t>(source.kind));
    return entry->second = intern({kind, std::move(parts)});
  }
  const cmt::Path& path = unit.paths[source.path];
  if (path.kind != cmt::Path::Kind::kPredefined) {
    return entry->second = declared(modules.resolve(source.path, cmt::Item::Kind::kType, scope),
                                    std::move(parts));
  }
  const std::string& name = unit.names[path.name];
  return entry->second = intern({.kind = Type::Kind::kPredefined,
                                 .parts = std::move(parts),
                                 .predefined = name,
                                 .container = name == ocaml::kList.type ? &ocaml::kList : nullptr});
}
// NOLINTEND(misc-no-recursion)

TypeId Types::instantiate(cmt::TypeId type, const Module& scope, Substitution variables) try {
  return convert(type, scope, variables, 0);
} catch (const Error&) {
  return TypeId::kUnknown;
}

TypeId Types::of_item(Binding binding, Binding seen_as) try {
  const auto [module, item] = modules.definition(binding);
  if (item == nullptr) return unknown(module->missing());
  if (item->kind == cmt::Item::Kind::kValue) return instantiate(item->type, *module);
  if (item->kind != cmt::Item::Kind::kModule) return TypeId::kUnknown;
  const Module& value = modules.module_of(binding);
  const Module& signature = modules.signature_of(seen_as);
  return value.source == nullptr || signature.source == nullptr
             ? unknown(value.missing())
             : intern({.kind = Type::Kind::kModule, .module = &value, .signature = &signature});
} catch (const Error&) {
  return TypeId::kUnknown;
}

TypeId Types::of_member(const Module& module, std::string_view type_name) try {
  return declared(modules.definition(modules.member(module, cmt::Item::Kind::kType, type_name)),
                  {});
} catch (const Error&) {
  return TypeId::kUnknown;
}

TypeId Types::expand(TypeId id) {
  for (int count = 0; count < kMaxAbbreviations; count++) {
    const Type& type = (*this)[id];
    if (!is_abbreviation(type)) return id;
    id = instantiate(type.declaration().manifest, *type.module, bind_parameters(type));
  }
  return TypeId::kUnknown;
}

}  // namespace ocs::heap
