#include "heap/types/global_types.h"

#include "heap/roots/roots.h"

namespace ocs::heap {
namespace {

// Returns the type of field `index` of a unit's own block.
GlobalType type_field(const LoadedUnit& unit, std::size_t index, Layouts& layouts) try {
  Modules& modules = layouts.types.modules;
  if (!unit.interface) return {FieldId::kUnknown};
  const Module& interface = modules.instance(unit, *unit.interface, unit.interface->top);
  Binding binding{&interface};
  Binding seen_as = binding;
  if (unit.implementation && index < unit.fields.size()) {
    const auto& [item, exported] = unit.fields[index];
    binding.module = &modules.instance(unit, *unit.implementation, item.module);
    binding.item = &binding.module->source->items[item.index];
    seen_as = exported != nullptr ? Binding{&interface, exported} : binding;
  } else if (!unit.implementation) {
    for (const cmt::Item& item : interface.source->items) {
      if (item.has_field && index-- == 0) binding.item = seen_as.item = &item;
    }
  }
  const Field field = layouts.field_of_item(binding, seen_as);
  GlobalType global{layouts.add({&field, 1}).field};
  if (field.label != LabelId::kEmpty && unit.implementation) {
    const cmt::Unit& names = *binding.module->unit;
    const std::string below_unit = binding.module->qualify(layouts.text_of(field.label))
                                       .substr(interface.qualify("x").size() - 1);
    global.definition = {unit.code->module + '.' + below_unit, names.names[binding.item->file],
                         binding.item->line};
  }
  return global;
} catch (const Error&) {
  return {FieldId::kUnknown};
}

// flambda keeps each global in a block of its own, so only the expression that made it has its
// type. If that made an immutable record, the block is the record itself.
std::vector<FieldId> type_by_origin(const Program& program, const LoadedUnit& unit, Address block,
                                    ocaml::Header header, std::span<const Word> values,
                                    Layouts& layouts, Variables& variables) {
  std::vector<FieldId> fields(values.size(), FieldId::kUnknown);
  for (std::size_t i = 0; i < values.size(); i++) {
    const auto definition = program.definitions.find(block + 8 * i);
    if (definition == program.definitions.end() || fields[i] != FieldId::kUnknown) continue;
    fields[i] = variables.of_result(unit, definition->second.origin, values[i]);
    if (fields[i] != FieldId::kUnknown) continue;
    const FieldId whole = variables.of_result(unit, definition->second.origin, block);
    const Layout* layout = layouts.match(whole, header, values).layout;
    if (layout == nullptr) continue;
    Cursor cursor = layout->children;
    for (FieldId& field : fields) {
      field = cursor.field;
      cursor.advance();
    }
  }
  return fields;
}

}  // namespace

std::unordered_map<Word, GlobalType> find_global_types(Blocks& blocks, Units& units,
                                                       Layouts& layouts, Variables& variables) {
  std::unordered_map<Word, GlobalType> globals;
  const auto knowledge = [&](FieldId field) {
    const Type& type = layouts.types[layouts[field].type];
    return std::pair(type.is_known(), type.is_complete);
  };
  const auto is_block = [&](Word value) {
    return blocks.resolve(value).kind == Blocks::Kind::kBlock;
  };
  const auto add_block = [&](const Program::Unit& code, Address block,
                             std::span<const Word> values) {
    if (std::ranges::none_of(values, is_block)) return;
    const LoadedUnit& unit = units.named(code.name);
    const std::vector<FieldId> by_origin =
        block == code.block && !unit.fields.empty()
            ? std::vector<FieldId>()
            : type_by_origin(blocks.program, unit, block, {blocks.memory(block - 8)}, values,
                             layouts, variables);
    for (std::size_t i = 0; i < values.size(); i++) {
      if (!is_block(values[i])) continue;
      GlobalType found =
          block == code.block ? type_field(unit, i, layouts) : GlobalType{FieldId::kUnknown};
      if (found.field == FieldId::kUnknown && !by_origin.empty()) found.field = by_origin[i];
      if (found.field == FieldId::kUnknown) found.field = variables.blame(&unit);
      GlobalType& known = globals.try_emplace(values[i], found).first->second;
      if (knowledge(found.field) > knowledge(known.field)) known.field = found.field;
    }
  };
  for_each_static_block(blocks.program, blocks.memory, add_block);
  return globals;
}

}  // namespace ocs::heap
