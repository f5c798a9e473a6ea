#include "heap/program.h"

#include <fmt/core.h>

#include <map>

#include "heap/field_names.h"
#include "symbolizer/ocaml/mangling.h"
#include "symbolizer/ocaml/structures.h"
#include "symbolizer/ocaml/version.h"

namespace ocs::heap {

void ProgramFiles::add_units(const File& file, const WordReader& read) {
  const Symbols& symbols = file.binary.symbols;
  std::map<std::string_view, AddressRange> entries;
  for (const Symbol& function : symbols.functions()) {
    if (const auto unit = ocaml::unit_of_label(function.name, "entry"))
      entries[*unit] = function.range;
  }
  const ElfFile elf(file.fd.get());
  CodeImage code(elf);
  const auto load = [&](Address slot) { return read(slot + file.bias) - file.bias; };
  const auto first = static_cast<std::ptrdiff_t>(program_.units.size());
  for (const Symbol& label : symbols.ocaml_labels()) {
    const auto unit = ocaml::unit_of_label(label.name, "gc_roots");
    if (!unit) continue;
    const std::string module = ocaml::source_path(*unit);
    program_.units.push_back({module, label.range.start + file.bias});
    for (auto& [field, name] : name_fields(file.binary, code, entries[*unit], module, load))
      program_.field_names[field + file.bias] = std::move(name);
  }
  std::ranges::sort(program_.units.begin() + first, program_.units.end(), {},
                    &Program::Unit::globals);
  const auto variables = std::ranges::find(elf.sections(), ".bss", &Section::name);
  if (variables != elf.sections().end() && (symbols.find(ocaml::kGlobalRootSymbols[0]) != nullptr ||
                                            symbols.find(ocaml::kThreadLibrarySymbol) != nullptr)) {
    program_.variables.push_back({variables->range.start + file.bias,
                                  variables->range.start + variables->size_in_memory + file.bias});
  }
}

void ProgramFiles::add(Fd fd, AddressRange code, std::uint64_t offset, const WordReader& read) {
  Binary binary = load_binary(ElfFile(fd.get()));
  const auto address = binary.address_of(offset, code.size());
  if (!address || std::ranges::count(files_, code.start - *address, &File::bias) != 0) return;
  if (!binary.warning.empty()) throw Error(binary.warning);
  binary.unwind_table = {};
  const File& file =
      files_.emplace_back(File{std::move(fd), std::move(binary), code.start - *address});

  if (version_.empty()) version_ = file.binary.ocaml_version;
  const AddressRange calls = file.binary.frame_tables.call_range();
  program_.compiled_code.push_back({calls.start + file.bias, calls.end + file.bias});
  for (ocaml::FrameRoots frame : read_frame_roots(file.binary.data, file.binary.frame_tables)) {
    frame.return_address += file.bias;
    program_.frames.push_back(frame);
  }
  add_units(file, read);
  const auto find = [&](std::string_view name) {
    const Symbol* symbol = file.binary.symbols.find(name);
    return symbol == nullptr ? 0 : symbol->range.start + file.bias;
  };
  if (find(ocaml::kGlobalRootSymbols[0]) == 0) return;
  program_.c_roots.clear();
  for (const std::string_view list : ocaml::kGlobalRootSymbols)
    program_.c_roots.push_back(find(list));
  program_.state = find(ocaml::kStateSymbol);
  program_.first_chunk = find(ocaml::kFirstChunkSymbol);
  program_.ephemerons = find(ocaml::kEphemeronListSymbol);
}

std::string ProgramFiles::function_at(Address address) {
  for (File& file : files_) {
    if (!file.binary.code.contains(address - file.bias)) continue;
    if (!file.namer) file.namer = make_namer(file.binary, "", file.fd.get(), {}, false);
    const Location location = file.namer(address - file.bias, std::nullopt);
    return location.frames.front().function;
  }
  return {};
}

const Program& ProgramFiles::finish() {
  if (program_.c_roots.empty() || program_.units.empty()) {
    throw Error("it has none of the runtime's symbols, so its roots cannot be found",
                "do not strip its dynamic symbols");
  }
  program_.release = ocaml::release_of(version_);
  if (program_.release == nullptr || !program_.release->state.is_known()) {
    throw Error(version_.empty() ? "its version of OCaml is unknown"
                                 : "the layout of OCaml " + version_ + "'s heap is unknown",
                fmt::format("ocsampled heap knows OCaml {} to {}", ocaml::kOldestKnownLayout,
                            ocaml::kNewestKnownLayout));
  }
  std::ranges::sort(program_.frames, {}, &ocaml::FrameRoots::return_address);
  program_.function_at = [this](Address address) { return function_at(address); };
  return program_;
}

}  // namespace ocs::heap
