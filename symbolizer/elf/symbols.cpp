#include "symbolizer/elf/symbols.h"

#include <lzma.h>

#include <tuple>

namespace ocs {
namespace {

constexpr std::size_t kMaxNameBytes = 4096;

const Section* find_table(const ElfFile& elf, std::uint32_t type) {
  const auto found = std::ranges::find(elf.sections(), type, &Section::type);
  return found == elf.sections().end() ? nullptr : &*found;
}

// Fedora keeps the symbols that stripping removes in .gnu_debugdata, an ELF file compressed by xz.
std::vector<std::byte> unpack_mini_debug_info(const std::vector<std::byte>& packed) {
  constexpr std::size_t kMaxBytes = 256 << 20;
  for (std::size_t room = 16 * packed.size(); room <= kMaxBytes; room *= 4) {
    std::vector<std::byte> image(room);
    std::uint64_t memory_limit = kMaxBytes;
    std::size_t read = 0;
    std::size_t written = 0;
    const lzma_ret result = lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, reinterpret_cast<const std::uint8_t*>(packed.data()), &read,
        packed.size(), reinterpret_cast<std::uint8_t*>(image.data()), &written, room);
    if (result == LZMA_BUF_ERROR) continue;
    image.resize(result == LZMA_OK ? written : 0);
    return image;
  }
  return {};
}

}  // namespace

// The entries of one or two symbol tables, whose string tables are joined.
struct Symbols::Tables {
  std::vector<std::byte> strings;
  std::vector<Entry> functions;
  std::vector<Entry> labels;

  void add(const ElfFile& elf, const Section* table) {
    if (table == nullptr) return;
    if (table->link >= elf.sections().size()) throw Error("its symbol table is corrupt");
    const std::size_t first = strings.size();
    std::vector<std::byte> more = elf.read(elf.sections()[table->link]);
    more.insert(more.begin(), strings.begin(), strings.end());
    strings = std::move(more);

    const auto entries = elf.read(*table);
    for (ByteReader reader(entries); reader.remaining() > 0;) {
      const auto symbol = reader.read<Elf64_Sym>();
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_name == 0) continue;
      const std::size_t offset = first + symbol.st_name;
      if (offset >= strings.size()) throw Error("its symbol table is corrupt");
      const std::string_view rest = as_text(strings).substr(offset, kMaxNameBytes);
      const std::string_view versioned = rest.substr(0, rest.find('\0'));
      const std::string_view name = versioned.substr(0, versioned.find('@'));
      const Entry entry{{symbol.st_value, symbol.st_value + symbol.st_size},
                        static_cast<std::uint32_t>(offset),
                        static_cast<std::uint16_t>(name.size()),
                        static_cast<std::uint16_t>(ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)};
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (type == STT_FUNC || type == STT_GNU_IFUNC) {
        functions.push_back(entry);
      } else if (name.starts_with("caml") || name == "Caml_state") {
        labels.push_back(entry);
      }
    }
  }
};

Symbols::Symbols(const ElfFile& elf) {
  Tables tables;
  const Section* table = find_table(elf, SHT_SYMTAB);
  stripped_ = table == nullptr;
  tables.add(elf, stripped_ ? find_table(elf, SHT_DYNSYM) : table);
  if (const Section* packed = stripped_ ? elf.find_section(".gnu_debugdata") : nullptr) {
    try {
      const ElfFile inner(unpack_mini_debug_info(elf.read(*packed)));
      tables.add(inner, find_table(inner, SHT_SYMTAB));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // A program runs without .gnu_debugdata, so damage to that section costs only names.
    }
  }
  strings_ = std::move(tables.strings);
  ocaml_labels_ = std::move(tables.labels);

  // The aliases of one function are ordered so that `malloc` is preferred to `__libc_malloc`.
  const auto preference = [&](const Entry& entry) {
    const auto [name, range, global] = symbol_of(entry);
    return std::tuple(!global, name.find_first_not_of('_'), name.size(), name);
  };
  std::vector<Entry>& functions = tables.functions;
  std::ranges::sort(functions, [&](const Entry& a, const Entry& b) {
    return a.range.start != b.range.start ? a.range.start < b.range.start
                                          : preference(a) < preference(b);
  });
  const auto same_start = [](const Entry& a, const Entry& b) {
    return a.range.start == b.range.start;
  };
  functions.erase(std::unique(functions.begin(), functions.end(), same_start), functions.end());
  functions_ = std::move(functions);
}

std::optional<Symbol> Symbols::find(std::string_view name) const {
  for (const auto* entries : {&ocaml_labels_, &functions_}) {
    for (const Entry& entry : *entries) {
      if (entry.name_size == name.size() && symbol_of(entry).name == name) return symbol_of(entry);
    }
  }
  return std::nullopt;
}

std::optional<Symbol> Symbols::preceding(Address address) const {
  const Entry* after = std::ranges::upper_bound(
      functions_, address, {}, [](const Entry& entry) { return entry.range.start; });
  return after == functions_.begin() ? std::nullopt : std::optional(symbol_of(after[-1]));
}

std::size_t Symbols::bytes() const {
  return strings_.size() + functions_.bytes().size() + ocaml_labels_.bytes().size();
}

}  // namespace ocs
