#include "symbolizer/cmt/type_reader.h"

namespace ocs::cmt {
namespace {

constexpr std::size_t kMaxNameBytes = 500;
constexpr std::size_t kMaxNodes = 5'000'000;

// Unification leaves links between types, and a polymorphic field's type has a wrapper.
Value follow_links(Value type) {
  for (Value description = type[0]; description.is_block(); description = type[0]) {
    const auto kind = constructor_of<tree::Type>(description);
    if (kind != tree::Type::kLink && kind != tree::Type::kPolymorphic) break;
    type = description[0];
  }
  return type;
}

std::vector<Value> subpatterns(Value description, tree::Layout layout) {
  using enum tree::Pattern;
  if (!description.is_block()) return {};
  switch (constructor_of<tree::Pattern>(description)) {
    case kTuple:
      return parts_of_tuple(description, layout);
    case kArray:
      return description[layout.array_elements()].list();
    case kConstructor:
      return description[2].list();
    case kVariant:
      return description[1].is_block() ? std::vector{description[1][0]} : std::vector<Value>();
    case kRecord: {
      std::vector<Value> fields = description[0].list();
      for (Value& field : fields) field = field[2];
      return fields;
    }
    case kAlias:
    case kLazy:
    case kValue:
    case kException:
      return {description[0]};
    case kOr:
      return {description[0], description[1]};
    default:
      return {};
  }
}

}  // namespace

Position start_of(Value location) {
  const Value start = location[0];
  return comparable({start[1].integer(), start[3].integer() - start[2].integer() + 1});
}

std::vector<Value> parts_of_tuple(Value description, tree::Layout layout) {
  std::vector<Value> parts = description[0].list();
  for (Value& part : parts) part = layout.has_labelled_tuples() ? part[1] : part;
  return parts;
}

void TypeReader::count_node() {
  if (++nodes_ > kMaxNodes) throw Error("it has over five million pieces of syntax");
}

// An alias comes after the variables inside it. Both sides of an or-pattern bind the same ones.
std::vector<BoundPattern> TypeReader::flatten_pattern(Value pattern) {
  std::vector<BoundPattern> found;
  for (std::vector<std::pair<Value, bool>> pending = {{pattern, true}}; !pending.empty();) {
    const auto [next, binds] = pending.back();
    pending.pop_back();
    const Value description = next[tree::kDescription];
    const auto is = [&](tree::Pattern kind) {
      return description.is_block(static_cast<unsigned>(kind));
    };
    count_node();
    found.push_back({std::nullopt, next});
    if (binds && is(tree::Pattern::kVariable)) found.back().ident = description[0];
    if (binds && is(tree::Pattern::kAlias)) found.back().ident = description[1];
    bool is_first = true;
    for (const Value inner : subpatterns(description, layout))
      pending.emplace_back(inner,
                           (std::exchange(is_first, false) || !is(tree::Pattern::kOr)) && binds);
  }
  std::ranges::reverse(found);
  return found;
}

TypeReader::TypeReader(Unit& target, tree::Layout of_release) : unit(target), layout(of_release) {
  std::ignore = name("");
}

Name TypeReader::name(std::string_view text) {
  const auto [entry, added] = names_.try_emplace(text);
  if (added) entry->second = unit.names.add(std::string(text.substr(0, kMaxNameBytes)));
  return entry->second;
}

Item TypeReader::item(Item::Kind kind, Value ident, std::optional<Value> location) {
  count_node();
  Item item{kind, name(ident[0].text()), ident[1].integer()};
  if (location) {
    item.file = name((*location)[0][0].text());
    item.line = start_of(*location).line;
  }
  return item;
}

PathId TypeReader::reserve_path(Value value) {
  const auto [entry, added] = paths_.try_emplace(value.identity());
  if (added) unread_paths_.emplace_back(entry->second = unit.paths.add({}), value);
  return entry->second;
}

// A path of another kind names the type of an inline record, and becomes one that leads nowhere.
Path TypeReader::read_path(Value value) {
  const auto kind = constructor_of<tree::Path>(value);
  if (kind == tree::Path::kDot)
    return {
        .kind = Path::Kind::kDot, .name = name(value[1].text()), .module = reserve_path(value[0])};
  if (kind == tree::Path::kApply) {
    return {.kind = Path::Kind::kApply,
            .module = reserve_path(value[0]),
            .argument = reserve_path(value[1])};
  }
  if (kind != tree::Path::kIdent) return {Path::Kind::kLocal};
  const Value ident = value[0];
  const auto origin = constructor_of<tree::Ident>(ident);
  if (origin == tree::Ident::kUnscoped) return {Path::Kind::kLocal};
  const Name text = name(ident[0].text());
  if (origin == tree::Ident::kGlobal) return {Path::Kind::kUnit, text};
  if (origin == tree::Ident::kPredefined) return {Path::Kind::kPredefined, text};
  return {Path::Kind::kLocal, text, ident[1].integer()};
}

PathId TypeReader::path(Value value) {
  const PathId id = reserve_path(value);
  while (!unread_paths_.empty()) {
    const auto [next, source] = unread_paths_.back();
    unread_paths_.pop_back();
    const Path read = read_path(source);
    unit.paths[next] = read;
  }
  return id;
}

TypeId TypeReader::reserve_type(Value value) {
  count_node();
  const Value type = follow_links(value);
  const auto [entry, added] = types_.try_emplace(type.identity());
  if (added) unread_types_.emplace_back(entry->second = unit.types.add({}), type[0]);
  return entry->second;
}

void TypeReader::add_parts(Value types) {
  for (const Value type : types.list()) unit.parts.push_back({Name::kEmpty, reserve_type(type)});
}

// A row is a list of tags, and a type that may have more of them. The last may give the row a name.
Type TypeReader::read_row(Value row) {
  std::vector<Value> tags;
  while (true) {
    std::ranges::copy(row[0].list(), std::back_inserter(tags));
    const Value more = follow_links(row[1])[0];
    if (!more.is_block(static_cast<unsigned>(tree::Type::kVariant))) break;
    row = more[0];
  }
  const bool is_closed = row[row.size() - 3].integer() == 1;
  if (const auto abbreviation = row.last().option(); abbreviation && is_closed) {
    add_parts((*abbreviation)[1]);
    return {Type::Kind::kNamed, path((*abbreviation)[0])};
  }
  for (const Value tag : tags) {
    if (!tag[1].is_block()) continue;
    // A tag that is present has an option of a type, and one that may be has a list of types.
    const Value argument = tag[1][tag[1].tag() == 0 ? 0 : 1];
    unit.parts.push_back(
        {name(tag[0].text()), argument.is_block() ? reserve_type(argument[0]) : kNone<TypeId>});
  }
  return {is_closed ? Type::Kind::kPolymorphicVariant : Type::Kind::kOpenVariant};
}

Type TypeReader::read_type(Value description) {
  if (!description.is_block()) return {};
  switch (constructor_of<tree::Type>(description)) {
    case tree::Type::kArrow: {
      const Value label = description[0];
      unit.parts.push_back(
          {label.is_block() ? name(label[0].text()) : Name::kEmpty, reserve_type(description[1])});
      // The result's name says whether the argument is optional.
      unit.parts.push_back({name(label.is_block(1) ? "?" : ""), reserve_type(description[2])});
      return {Type::Kind::kArrow};
    }
    case tree::Type::kTuple:
      for (const Value part : description[0].list()) {
        const bool has_label = layout.has_labelled_tuples() && part[0].is_block();
        unit.parts.push_back({has_label ? name(part[0][0].text()) : Name::kEmpty,
                              reserve_type(layout.has_labelled_tuples() ? part[1] : part)});
      }
      return {Type::Kind::kTuple};
    case tree::Type::kConstructor:
      add_parts(description[1]);
      return {Type::Kind::kNamed, path(description[0])};
    case tree::Type::kVariant:
      return read_row(description[0]);
    default:
      return {};
  }
}

TypeId TypeReader::type(Value value) {
  const TypeId id = reserve_type(value);
  while (!unread_types_.empty()) {
    const auto [next, description] = unread_types_.back();
    unread_types_.pop_back();
    const auto first = static_cast<std::uint32_t>(unit.parts.size());
    Type read = read_type(description);
    read.first_part = first;
    read.part_count = static_cast<std::uint32_t>(unit.parts.size()) - first;
    unit.types[next] = read;
  }
  return id;
}

std::vector<Part> TypeReader::read_labels(Value labels) {
  std::vector<Part> fields;
  for (const Value label : labels.list())
    fields.push_back({name(label[0][0].text()), type(label[layout.type_of_label()])});
  return fields;
}

void TypeReader::read_constructors(Value constructors, Declaration& declaration) {
  for (const Value each : constructors.list()) {
    Constructor constructor{name(each[0][0].text()), {}};
    const Value arguments = each[1];
    if (arguments.tag() == 1) {
      constructor.fields = read_labels(arguments[0]);
    } else {
      for (const Value argument : arguments[0].list())
        constructor.fields.push_back({Name::kEmpty, type(argument)});
    }
    if (const auto result = each[2].option()) constructor.result = type(*result);
    if (constructor.fields.empty()) {
      declaration.has_constants = true;
    } else {
      declaration.constructors.push_back(std::move(constructor));
    }
  }
}

DeclarationId TypeReader::declaration(Value value) {
  using enum Declaration::Kind;
  Declaration read;
  for (const Value parameter : value[tree::kDeclarationParameters].list())
    read.parameters.push_back(type(parameter));
  if (const auto manifest = value[tree::kDeclarationManifest].option())
    read.manifest = type(*manifest);
  const Value kind = value[tree::kDeclarationKind];
  if (kind.is_block(layout.record_tag())) {
    read.constructors.push_back({Name::kEmpty, read_labels(kind[0])});
    const Value representation = kind[1];
    read.kind = representation.is_block(0)                                    ? kUnboxed
                : !representation.is_block() && representation.integer() == 1 ? kFloatRecord
                                                                              : kBlocks;
  } else if (kind.is_block(layout.variant_tag())) {
    read_constructors(kind[0], read);
    const Value unboxed = layout.has_unboxed_kind() ? kind[1] : value[tree::kDeclarationUnboxed][0];
    read.kind = unboxed.integer() == 1 ? kUnboxed : kBlocks;
  } else if (!kind.is_block() && kind.integer() == 1 - layout.record_tag()) {
    read.kind = kExtensible;
  }
  if (read.kind == kUnboxed &&
      (read.constructors.size() != 1 || read.constructors[0].fields.size() != 1))
    throw Error("it has an unboxed type without exactly one field");
  return unit.declarations.add(std::move(read));
}

}  // namespace ocs::cmt
