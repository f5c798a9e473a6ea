// Treats arbitrary bytes as a .cmt file, and derives the name and the layouts of each of its types.
#pragma once

#include "tests/fuzz/heap.h"

namespace ocs::fuzz {

// Returns the type of each value of the unit's structures, by its name.
inline std::map<std::string, std::string> read_types(Bytes bytes) {
  const auto* release = std::ranges::find_if(ocaml::kReleases, [&](const ocaml::Release& each) {
    return as_text(bytes).substr(0, 12).ends_with(std::to_string(each.plugin_magic));
  });
  if (release == ocaml::kReleases.end() || !release->state.is_known())
    throw Error("it is of no known release");
  const cmt::Implementation file = cmt::read_implementation(bytes, *release);
  if (cmt::has_interface(bytes)) std::ignore = cmt::read_interface(bytes, *release);

  heap::Program program;
  program.release = release;
  program.units = {{file.unit.name, 0, file.unit.name}};
  program.files = {{}};
  program.digests.interfaces = file.interfaces;
  std::vector<heap::Word> words = expand_words(bytes.last(std::min<std::size_t>(bytes.size(), 64)));
  const heap::Memory memory = memory_of(words);
  heap::TypeFiles files;
  // The .cmi file is damaged, so that the size of the unit's block is not checked.
  files.find = [&](const std::string& unit, std::uint32_t index,
                   const auto&) -> std::optional<heap::UnitFiles> {
    if (unit != file.unit.name || index != 0) return std::nullopt;
    return heap::UnitFiles{
        .stem = unit, .cmi = {std::byte{0}}, .cmt = {bytes.begin(), bytes.end()}};
  };
  heap::Blocks blocks(program, memory, {});
  heap::Units units(program, memory, files);
  heap::Modules modules(units);
  heap::Types types(modules);
  heap::Layouts layouts(blocks, types);

  const heap::LoadedUnit& loaded = units.named(file.unit.name);
  if (!loaded.implementation) throw Error("it was refused");
  const cmt::Unit& unit = *loaded.implementation;
  std::map<std::string, std::string> found;
  for (const cmt::ModuleId id : unit.modules.ids()) {
    if (unit.modules[id].kind != cmt::Module::Kind::kStructure) continue;
    const heap::Module& scope = modules.instance(loaded, unit, id);
    for (const cmt::Item& item : unit.modules[id].items) {
      const heap::Field field = layouts.field_of_item({&scope, &item}, {&scope, &item});
      std::ignore = layouts.add({&field, 1});
      if (item.kind == cmt::Item::Kind::kValue)
        found[scope.qualify(unit.names[item.name])] = describe(types, field.type).function;
    }
  }
  constexpr std::uint32_t kMaxFields = 5000;
  for (std::uint32_t i = 0; i < std::min<std::size_t>(layouts.field_count(), kMaxFields); i++) {
    std::ignore = layouts.fits(heap::FieldId{i}, kHeapStart + 8 + 8 * (i % 16));
    std::ignore = describe(types, layouts[heap::FieldId{i}].type);
  }
  return found;
}

}  // namespace ocs::fuzz
