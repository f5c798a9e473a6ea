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
  if (binding.item != nullptr && unit.implementation) {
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

}  // namespace

std::unordered_map<Word, GlobalType> find_global_types(Blocks& blocks, Units& units,
                                                       Layouts& layouts, Variables& variables) {
  const Program& program = blocks.program;
  const Memory& memory = blocks.memory;
  std::unordered_map<Word, GlobalType> globals;
  const auto type_of = [&](const GlobalType& global) -> const Type& {
    return layouts.types[layouts[global.field].type];
  };
  for_each_global(program, memory, [&](const Program::Unit& code, Address address, Word value) {
    if (blocks.resolve(value).kind != Blocks::Kind::kBlock) return;
    const LoadedUnit& unit = units.named(code.name);
    const std::size_t index = (address - code.block) / 8;
    GlobalType found{FieldId::kUnknown};
    if (index < ocaml::Header{memory(code.block - 8)}.size())
      found = type_field(unit, index, layouts);
    // flambda keeps each global in a block of its own, so only the call that made it has its type.
    const auto definition = program.definitions.find(address);
    if (found.field == FieldId::kUnknown && definition != program.definitions.end())
      found.field = variables.of_result(unit, definition->second, value);
    if (found.field == FieldId::kUnknown && unit.lacks_file())
      found.field = layouts.field(layouts.types.unknown(&unit));
    const auto [entry, added] = globals.try_emplace(value, found);
    if (!added &&
        std::pair(type_of(found).is_known(), type_of(found).is_complete) >
            std::pair(type_of(entry->second).is_known(), type_of(entry->second).is_complete))
      entry->second.field = found.field;
  });
  return globals;
}

}  // namespace ocs::heap
