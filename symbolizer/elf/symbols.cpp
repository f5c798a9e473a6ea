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

// Orders the aliases of one function so that `malloc` is preferred to `__libc_malloc`.
auto preference(const Symbol& symbol) {
  return std::tuple(symbol.range.start, !symbol.global, symbol.name.find_first_not_of('_'),
                    symbol.name.size(), symbol.name);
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

Symbols::Symbols(const ElfFile& elf) {
  const Section* table = find_table(elf, SHT_SYMTAB);
  stripped_ = table == nullptr;
  if (stripped_) table = find_table(elf, SHT_DYNSYM);
  add_table(elf, table);
  if (const Section* packed = stripped_ ? elf.find_section(".gnu_debugdata") : nullptr) {
    try {
      const ElfFile inner(unpack_mini_debug_info(elf.read(*packed)));
      add_table(inner, find_table(inner, SHT_SYMTAB));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // A program runs without .gnu_debugdata, so damage to that section costs only names.
    }
  }
  std::ranges::sort(functions_, [](const Symbol& a, const Symbol& b) {
    return a.range.start != b.range.start ? a.range.start < b.range.start
                                          : preference(a) < preference(b);
  });
  const auto same_start = [](const Symbol& a, const Symbol& b) {
    return a.range.start == b.range.start;
  };
  functions_.erase(std::unique(functions_.begin(), functions_.end(), same_start), functions_.end());
}

void Symbols::add_table(const ElfFile& elf, const Section* table) {
  if (table == nullptr) return;
  if (table->link >= elf.sections().size()) throw Error("its symbol table is corrupt");
  const std::string_view strings =
      as_text(strings_.emplace_back(elf.read(elf.sections()[table->link])));

  const auto entries = elf.read(*table);
  for (ByteReader reader(entries); reader.remaining() > 0;) {
    const auto entry = reader.read<Elf64_Sym>();
    if (entry.st_shndx == SHN_UNDEF || entry.st_name == 0) continue;
    if (entry.st_name >= strings.size()) throw Error("its symbol table is corrupt");
    const std::string_view rest = strings.substr(entry.st_name, kMaxNameBytes);
    const std::string_view versioned = rest.substr(0, rest.find('\0'));
    const Symbol symbol{.name = versioned.substr(0, versioned.find('@')),
                        .range = {entry.st_value, entry.st_value + entry.st_size},
                        .global = ELF64_ST_BIND(entry.st_info) != STB_LOCAL};
    const int type = ELF64_ST_TYPE(entry.st_info);
    if (type == STT_FUNC || type == STT_GNU_IFUNC) {
      functions_.push_back(symbol);
    } else if (symbol.name.starts_with("caml") || symbol.name == "Caml_state") {
      ocaml_labels_.push_back(symbol);
    }
  }
}

const Symbol* Symbols::find(std::string_view name) const {
  for (const auto* symbols : {&ocaml_labels_, &functions_}) {
    const auto found = std::ranges::find(*symbols, name, &Symbol::name);
    if (found != symbols->end()) return &*found;
  }
  return nullptr;
}

const Symbol* Symbols::preceding(Address address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {},
                                              [](const Symbol& s) { return s.range.start; });
  return after == functions_.begin() ? nullptr : &*std::prev(after);
}

std::size_t Symbols::bytes() const {
  std::size_t bytes = (functions_.capacity() + ocaml_labels_.capacity()) * sizeof(Symbol);
  for (const std::vector<std::byte>& strings : strings_) bytes += strings.size();
  return bytes;
}

}  // namespace ocs
