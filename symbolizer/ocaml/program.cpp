#include "symbolizer/ocaml/program.h"

#include <array>
#include <cctype>
#include <charconv>
#include <optional>

#include "symbolizer/ocaml/mangling.h"

namespace ocs::ocaml {
namespace {

constexpr std::size_t kMaxCandidates = 8;

// The runtime's own table: a count of 1 or 2, then a boundary descriptor with no live slots.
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

// caml_frametable lists the start-up unit's table, then the runtime's, then the rest up to a zero.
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

// A plugin starts with a marshalled header whose magic number gives its compiler's version.
const Format* find_plugin_format(const Symbols& symbols, const DataImage& data) {
  constexpr std::string_view kMagic = "Caml1999D";
  const Symbol* header = symbols.find("caml_plugin_header");
  if (header == nullptr) return nullptr;
  ByteReader reader = data.at(header->range.start);
  std::string_view text = as_text(reader.take(std::min<std::size_t>(reader.remaining(), 128)));
  const std::size_t at = text.find(kMagic);
  if (at == std::string_view::npos) return nullptr;
  text = text.substr(at + kMagic.size(), 3);
  int magic = 0;
  std::from_chars(text.begin(), text.end(), magic);
  for (const Format* format : kFormatsNewestFirst) {
    if (magic >= format->first_plugin_magic) return format;
  }
  return nullptr;
}

bool looks_like_version(std::string_view text) {
  const auto digit = [](char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; };
  return text.size() >= 5 && digit(text[0]) && text[1] == '.' && digit(text[2]);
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
  if (!program.frame_tables.empty() || symbols.find("caml_program") != nullptr) {
    program.kind = Kind::kNative;
  } else if (symbols.find("caml_builtin_cprim") != nullptr) {
    program.kind = Kind::kBytecode;
  }
  return program;
}

FrameTables read_frame_tables(const ElfFile& elf, const Symbols& symbols, const DataImage& data,
                              const Program& program) {
  const auto parse = [&](const Format& format) {
    return parse_frame_tables(data, program.frame_tables, elf.code_range(), format);
  };
  if (const Format* format = find_plugin_format(symbols, data)) return parse(*format);
  try {
    FrameTables tables = parse(kFormat411);
    if (has_long_records(data, tables)) tables.format = &kFormat52;
    return tables;
  } catch (const Error&) {
    return parse(kFormat406);
  }
}

std::string find_version(const Symbols& symbols, const DataImage& data) {
  AddressRange range;
  for (const Symbol& label : symbols.ocaml_labels()) {
    const auto is_sys = [&](std::string_view suffix) {
      const auto unit = unit_of_label(label.name, suffix);
      return unit == "Stdlib__Sys" || unit == "Stdlib__sys" || unit == "Sys";
    };
    if (is_sys("data_begin")) range.start = label.range.start;
    if (is_sys("data_end")) range.end = label.range.start;
  }
  if (range.start == 0 || range.start >= range.end) return {};
  constexpr std::uint64_t kStringTag = 252;
  ByteReader reader(data.at(range.start).take(range.size()));
  while (reader.remaining() >= 8) {
    const auto header = reader.read<std::uint64_t>();
    const std::uint64_t bytes = (header >> 10) * 8;
    if ((header & 0xff) != kStringTag || bytes > 64 || bytes > reader.remaining()) continue;
    const std::string_view text = as_text(reader.take(bytes));
    if (looks_like_version(text)) return std::string(text.substr(0, text.find('\0')));
  }
  return {};
}

}  // namespace ocs::ocaml
