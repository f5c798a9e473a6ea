#include "symbolizer/ocaml/program.h"

#include <array>

#include "symbolizer/ocaml/mangling.h"

namespace ocs::ocaml {
namespace {

constexpr std::size_t kMaxCandidates = 8;

// Finds candidates for the runtime's own frame table in a stripped file: a count of 1 or 2, then a
// frame descriptor of size 0xffff with no live slots.
std::vector<Address> find_runtime_tables(const DataImage& data, AddressRange code) {
  std::vector<Address> found;
  for (ByteReader reader : data.segments()) {
    std::array<std::uint64_t, 3> words{};
    if (reader.remaining() >= 8) reader.align(8);
    while (reader.remaining() >= 8 && found.size() < kMaxCandidates) {
      words = {words[1], words[2], reader.read<std::uint64_t>()};
      if (static_cast<std::uint32_t>(words[2]) == 0xffff && (words[0] == 1 || words[0] == 2) &&
          code.contains(words[1])) {
        found.push_back(reader.address() - sizeof words);
      }
    }
  }
  return found;
}

// Finds the array caml_frametable in a stripped file. The array lists the start-up unit's frame
// table, then the runtime's, then the rest up to a null.
std::vector<Address> find_table_list(const DataImage& data, Address runtime_table) {
  for (ByteReader reader : data.segments()) {
    Address previous = 0;
    if (reader.remaining() >= 8) reader.align(8);
    while (reader.remaining() >= 8) {
      auto word = reader.read<Address>();
      if (word == runtime_table && previous != 0) {
        std::vector<Address> tables = {previous};
        for (; word != 0 && reader.remaining() >= 8; word = reader.read<Address>())
          tables.push_back(word);
        return tables;
      }
      previous = word;
    }
  }
  return {};
}

// Returns whether the format gives stdlib.ml a plausible line. The 4.11 and 5.2 debug records have
// the same shape, so only a known position tells them apart. Every program links stdlib.ml, whose
// calls are all on lines 16 to 2047. The wrong format divides or multiplies a line by 128, which
// takes it out of that range.
bool places_stdlib(const DataImage& data, const FrameTables& tables) {
  for (const Descriptor& descriptor : tables.descriptors) {
    for (const DebugEntry& entry : read_debug_entries(data, tables, descriptor)) {
      if (entry.file == "stdlib.ml" && entry.function.starts_with("Stdlib."))
        return entry.position.line >= 16 && entry.position.line < 2048;
    }
  }
  return false;
}

}  // namespace

Program recognise(const ElfFile& elf, const Symbols& symbols, const DataImage& data) {
  Program program;
  for (const Symbol& label : symbols.ocaml_labels()) {
    if (unit_of_label(label.name, "frametable")) program.frame_tables.push_back(label.range.start);
  }
  if (program.frame_tables.empty()) {
    for (const Address runtime_table : find_runtime_tables(data, elf.code_range())) {
      program.frame_tables = find_table_list(data, runtime_table);
      if (!program.frame_tables.empty()) break;
    }
  }
  if (!program.frame_tables.empty() || symbols.find("caml_program")) {
    program.kind = Kind::kNative;
  } else if (symbols.find("caml_builtin_cprim")) {
    program.kind = Kind::kBytecode;
  }
  return program;
}

FrameTables read_frame_tables(const ElfFile& elf, const DataImage& data, const Program& program,
                              const Release* release) {
  const auto parse = [&](const Format& format) {
    return parse_frame_tables(data, program.frame_tables, elf.code_range(), format);
  };
  if (release != nullptr) return parse(*release->format);
  FrameTables tables;
  try {
    tables = parse(kFormatWithoutLines);
  } catch (const Error&) {
    return parse(kFormat406);
  }
  for (const Format* format : {&kFormat52, &kFormat411, &kFormatWithoutLines}) {
    tables.format = *format;
    if (places_stdlib(data, tables)) break;
  }
  return tables;
}

}  // namespace ocs::ocaml
