#include "symbolizer/cmt/module_reader.h"

#include "symbolizer/base/nesting.h"
#include "symbolizer/cmt/function_reader.h"

namespace ocs::cmt {
namespace {

// Where the compiler keeps the values of a structure's items.
enum class Storage : std::uint8_t {
  kTop,          // They are the first fields of the unit's block.
  kNested,       // They are its last fields.
  kConstrained,  // They have such fields, but may be kept in variables instead.
  kVariables,
};

// NOLINTBEGIN(misc-no-recursion): modules nest, and Nesting bounds the depth.
class ModuleReader {
 public:
  // Without `keeps_signatures`, a signature has only the names of its fields and modules.
  ModuleReader(TypeReader& reader, bool keeps_signatures)
      : functions(reader),
        reader_(reader),
        unit_(reader.unit),
        keeps_signatures_(keeps_signatures) {}

  ModuleId structure(Value value, ModuleId parent, Name name, Storage storage) {
    const ModuleId id = unit_.modules.add({Module::Kind::kStructure, parent, name});
    for (const Value item : value[0].list())
      structure_item(item[tree::kDescription], {id, storage});
    return id;
  }

  ModuleId signature(Value items, ModuleId parent, Name name) {
    const ModuleId id = unit_.modules.add({Module::Kind::kSignature, parent, name});
    for (const Value each : items.list()) {
      const std::optional<Item> item = signature_item(each, id);
      if (item && (keeps_signatures_ || item->has_field || item->kind == Item::Kind::kModuleType))
        unit_.modules[id].items.push_back(*item);
    }
    return id;
  }

  FunctionReader functions;

 private:
  struct Place {
    ModuleId module;
    Storage storage;

    // Returns the storage of a literal structure here.
    [[nodiscard]] Storage inner(bool is_constrained) const {
      return std::max(storage, is_constrained ? Storage::kConstrained : Storage::kNested);
    }
  };

  [[nodiscard]] tree::Module kind_of(Value module) const {
    return reader_.layout.module_kind(module[tree::kDescription].tag());
  }
  [[nodiscard]] bool is_constrained_structure(Value module) const {
    return kind_of(module) == tree::Module::kConstraint &&
           kind_of(module[tree::kDescription][0]) == tree::Module::kStructure;
  }
  Item& at(ItemRef item) { return unit_.modules[item.module].items[item.index]; }

  ItemRef add(Item item, Place place) {
    std::vector<Item>& items = unit_.modules[place.module].items;
    const ItemRef added{place.module, static_cast<std::uint32_t>(items.size())};
    items.push_back(item);
    if (!item.has_field || place.storage == Storage::kVariables) return added;
    if (place.storage != Storage::kTop) unit_.nested_fields.push_back(added);
    // An exported module that its signature changes is also kept in a variable.
    functions.note_field(
        item.stamp, place.storage != Storage::kConstrained && item.kind != Item::Kind::kModule);
    return added;
  }

  ItemRef add_field(Item::Kind kind, Value ident, Place place) {
    Item item = reader_.item(kind, ident);
    item.has_field = true;
    return add(item, place);
  }

  ModuleId functor(Value parameter, ModuleId parent, Name name) {
    Module module{Module::Kind::kFunctor, parent, name};
    if (const auto ident = parameter.is_block() ? parameter[0].option() : std::nullopt)
      module.items.push_back(reader_.item(Item::Kind::kModule, *ident));
    return unit_.modules.add(std::move(module));
  }

  ModuleId module_type(Value value, ModuleId parent, Name name) {
    const Nesting nesting(depth_);
    const auto kind = constructor_of<tree::ModuleType>(value);
    if (kind == tree::ModuleType::kSignature) return signature(value[0], parent, name);
    if (kind != tree::ModuleType::kFunctor) {
      return unit_.modules.add(
          {kind == tree::ModuleType::kAlias ? Module::Kind::kPath : Module::Kind::kModuleTypePath,
           parent, name, reader_.path(value[0])});
    }
    if (!keeps_signatures_) return kNone<ModuleId>;
    const ModuleId id = functor(value[0], parent, name);
    const ModuleId body = module_type(value[1], id, Name::kEmpty);
    unit_.modules[id].body = body;
    return id;
  }

  std::optional<Item> signature_item(Value value, ModuleId parent) {
    using enum tree::SignatureItem;
    const auto kind = constructor_of<tree::SignatureItem>(value);
    if (kind >= kClassType) return std::nullopt;
    Item item = reader_.item(static_cast<Item::Kind>(kind), value[0]);
    item.has_field = kind == kExtension || kind == kClass;
    if (kind == kValue) {
      item.has_field = !value[1][1].is_block();
      if (keeps_signatures_) item.type = reader_.type(value[1][0]);
    } else if (kind == kType && keeps_signatures_) {
      item = type_item(value[0], value[1]);
    } else if (kind == kModule) {
      item.has_field = value[1].integer() == 0;
      item.module = item.signature = module_type(value[2][0], parent, item.name);
    } else if (kind == kModuleType && value[1][0].is_block()) {
      item.signature = module_type(value[1][0][0], parent, item.name);
    }
    return item;
  }

  Item type_item(Value ident, Value declaration) {
    Item item = reader_.item(Item::Kind::kType, ident, declaration[tree::kDeclarationLocation]);
    item.declaration = reader_.declaration(declaration);
    return item;
  }

  ModuleId module(Value value, ModuleId parent, Name name, Storage storage = Storage::kVariables) {
    const Nesting nesting(depth_);
    reader_.count_node();
    const Value description = value[tree::kDescription];
    switch (kind_of(value)) {
      case tree::Module::kIdent:
        return unit_.modules.add({Module::Kind::kPath, parent, name, reader_.path(description[0])});
      case tree::Module::kStructure:
        return structure(description[0], parent, name, storage);
      case tree::Module::kConstraint:
        return module(description[0], parent, name, storage);
      case tree::Module::kFunctor: {
        const ModuleId id = functor(description[0], parent, name);
        const ModuleId body = module(description[1], id, Name::kEmpty);
        unit_.modules[id].body = body;
        return id;
      }
      case tree::Module::kApply:
      case tree::Module::kApplyToUnit: {
        Module applied{Module::Kind::kApply, parent, name};
        applied.body = module(description[0], parent, name);
        if (kind_of(value) == tree::Module::kApply)
          applied.argument = module(description[1], parent, name_argument(name));
        return unit_.modules.add(std::move(applied));
      }
      default:
        return kNone<ModuleId>;
    }
  }

  Name name_argument(Name application) {
    return unit_.names.add(application == Name::kEmpty ? "(argument)"
                                                       : unit_.names[application] + ".(argument)");
  }

  void module_binding(Value binding, Place place, bool is_recursive) {
    const bool is_present = binding[reader_.layout.after_name()].integer() == 0;
    const Value value = binding[reader_.layout.after_name() + 1];
    const bool is_constrained = is_constrained_structure(value);
    const std::optional<Value> ident = binding[0].option();
    const bool is_literal = is_present && !is_recursive &&
                            (ident || place.storage == Storage::kTop) &&
                            (is_constrained || kind_of(value) == tree::Module::kStructure);
    const Storage storage =
        is_literal ? place.inner(is_constrained || !ident) : Storage::kVariables;
    if (!ident) {
      std::ignore = module(value, place.module, reader_.name("_"), storage);
      return;
    }
    Item item = reader_.item(Item::Kind::kModule, *ident, binding.last());
    item.has_field = is_present;
    item.signature = module_type(value[tree::kTypeOfModule], place.module, item.name);
    const ItemRef added = add(item, place);
    const ModuleId read = module(value, place.module, item.name, storage);
    at(added).module = read;
  }

  void include(Value value, Value bound, Place place, bool is_open) {
    std::vector<ItemRef> added;
    for (const Value each : bound.list()) {
      if (std::optional<Item> item = signature_item(each, place.module)) {
        item->is_visible = !is_open;
        item->module = kNone<ModuleId>;
        added.push_back(add(*item, place));
      }
    }
    const bool is_constrained = !is_open && is_constrained_structure(value);
    const bool is_literal = is_constrained || (kind_of(value) == tree::Module::kStructure &&
                                               (is_open || reader_.layout.stores_included_items()));
    const ModuleId source = module(value, place.module, Name::kEmpty,
                                   is_literal ? place.inner(!is_open) : Storage::kVariables);
    for (const ItemRef item : added) at(item).source = source;
  }

  void values(Value description, Place place) {
    const std::vector<Value> bindings = description[1].list();
    const std::vector<FunctionId> defined = functions.add_bindings(
        bindings, description[0].integer() == 1, place.module, place.storage <= Storage::kNested);
    for (std::size_t i = 0; i < bindings.size(); i++) {
      for (const auto& [ident, pattern] : reader_.flatten_pattern(bindings[i][0])) {
        if (!ident) continue;
        Item item = reader_.item(Item::Kind::kValue, *ident, pattern[tree::kLocation]);
        item.has_field = true;
        item.type = reader_.type(pattern[tree::kTypeOfNode]);
        item.function = defined[i];
        add(item, place);
      }
    }
  }

  void structure_item(Value description, Place place) {
    using enum tree::StructureItem;
    const auto kind = constructor_of<tree::StructureItem>(description);
    const Value first = description[0];
    switch (kind) {
      case kEval:
        return functions.add_code(first, place.module, place.storage <= Storage::kNested);
      case kValue:
        return values(description, place);
      case kPrimitive:
        add(reader_.item(Item::Kind::kValue, first[0]), place);
        return;
      case kType:
        for (const Value each : description[1].list()) add(type_item(each[0], each[3]), place);
        return;
      case kExtension:
        for (const Value each : first[3].list()) add_field(Item::Kind::kExtension, each[0], place);
        return;
      case kException:
        add_field(Item::Kind::kExtension, first[0][0], place);
        return;
      case kModule:
        return module_binding(first, place, false);
      case kRecursiveModules:
        for (const Value each : first.list()) module_binding(each, place, true);
        return;
      case kModuleType: {
        Item item = reader_.item(Item::Kind::kModuleType, first[0]);
        if (const auto type = first[reader_.layout.after_name()].option())
          item.signature = module_type((*type)[1], place.module, item.name);
        add(item, place);
        return;
      }
      case kOpen:
      case kInclude:
        return include(first[0], first[1], place, kind == kOpen);
      case kClass:
        for (const Value each : first.list()) add_field(Item::Kind::kClass, each[0][3], place);
        return;
      default:
        return;
    }
  }

  TypeReader& reader_;
  Unit& unit_;
  const bool keeps_signatures_;
  unsigned depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void read_structure(TypeReader& reader, Value structure) {
  ModuleReader modules(reader, false);
  reader.unit.top = modules.structure(structure, kNone<ModuleId>, Name::kEmpty, Storage::kTop);
  modules.functions.finish();
}

void read_signature(TypeReader& reader, Value signature) {
  reader.unit.top = ModuleReader(reader, true).signature(signature, kNone<ModuleId>, Name::kEmpty);
}

}  // namespace ocs::cmt
