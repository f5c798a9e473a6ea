#include "symbolizer/names/namer.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <map>

#include "symbolizer/base/text.h"
#include "symbolizer/names/ocaml_names.h"
#include "symbolizer/unwind/cfi.h"
#include "symbolizer/x86/instruction.h"

namespace ocs {
namespace {

std::string demangle_cxx(std::string_view symbol) {
  std::string name(symbol);
  if (!symbol.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return demangled ? demangled.get() : name;
}

// Lines, and the symbols that stripping removed. A file that cannot be read just gives none.
struct DebugFile {
  DebugFile(const Binary& binary, int own_file, Fd separate, bool with_lines)
      : fd(std::move(separate)), wants_lines(with_lines) {
    if (!(fd && read(binary, fd.get())) && own_file >= 0) read(binary, own_file);
  }

  bool read(const Binary& binary, int from) {
    try {
      elf.emplace(from);
      if (elf->build_id() != binary.build_id) return false;
      if (binary.symbols.stripped() && from == fd.get()) symbols = Symbols(*elf);
      if (wants_lines) lines.emplace(*elf);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  Fd fd;
  bool wants_lines;
  std::optional<ElfFile> elf;
  std::optional<LineTables> lines;
  Symbols symbols;
};

class FileNamer {
 public:
  FileNamer(const Binary& binary, std::string file_name, int own_file, Fd debug_file,
            bool wants_lines)
      : binary_(binary),
        file_name_(std::move(file_name)),
        base_(binary.segments.empty() ? 0 : binary.segments.front().range.start),
        own_file_(own_file),
        debug_(binary, own_file, std::move(debug_file), wants_lines),
        symbols_(debug_.symbols.stripped() ? binary.symbols : debug_.symbols) {
    for (const Symbol& label : symbols_.ocaml_labels()) {
      if (const auto unit = ocaml::unit_of_label(label.name, "frametable")) units_.insert(*unit);
    }
  }

  Location locate(Address address, std::optional<std::uint32_t> word) {
    const Symbol symbol = find_symbol(address);
    const auto [entry, added] = functions_.try_emplace(symbol.range.start);
    Function& function = entry->second;
    if (added) function = describe(symbol);

    Location location{.frames = {{function.source.name, function.source.file}},
                      .role = function.role,
                      .function = {symbol.range.start - base_, symbol.range.end - base_},
                      .address = address - base_};
    const auto call = binary_.frame_tables.within({address, address + 1});
    ocaml::Descriptor site = call.empty() ? ocaml::Descriptor() : call[0];
    if (word)
      site = ocaml::describe_block(binary_.data, binary_.frame_tables,
                                   find_allocation(symbol.range, address), *word);
    if (site.debug_offset != 0) {
      location.frames = frames_at_call(binary_, function.source, site);
    } else if (const auto line = find_line(address);
               line && base_name(line->file) == base_name(function.source.file)) {
      // A line in another file belongs to an inlined function that nothing names.
      location.frames[0].line = line->line;
    }
    return location;
  }

 private:
  struct Function {
    OcamlFunction source;
    Role role = Role::kC;
  };

  [[nodiscard]] std::optional<SourceLine> find_line(Address address) const {
    return debug_.lines ? debug_.lines->find(address) : std::nullopt;
  }

  // The function's last allocation before `address`. Its descriptor is that of a call to the
  // collector, out of line, after which a jump leads back to where the blocks are filled in.
  [[nodiscard]] ocaml::Descriptor find_allocation(AddressRange function, Address address) try {
    if (own_file_ < 0) return {};
    if (!code_) code_.emplace(elf_.emplace(own_file_));
    ocaml::Descriptor last;
    Address last_start = 0;
    for (const ocaml::Descriptor& descriptor : binary_.frame_tables.within(function)) {
      const auto next =
          descriptor.allocation ? x86::decode(*code_, descriptor.return_address) : std::nullopt;
      if (!next) continue;
      const Address start = next->op == x86::Op::kJump ? next->target : descriptor.return_address;
      if (start > address || start < last_start) continue;
      last = descriptor;
      last_start = start;
    }
    return last;
  } catch (const Error&) {
    return {};  // The file has been cut short since it was loaded.
  }

  // Never the symbol of a function that ends before the address.
  [[nodiscard]] Symbol find_symbol(Address address) const {
    const Symbol* symbol = symbols_.preceding(address);
    if (symbol != nullptr && symbol->range.contains(address)) return *symbol;
    const AddressRange* function = find_function(binary_.functions, address);
    const AddressRange range = function != nullptr ? *function : stretch_without_cfi(address);
    // Assembly often gives its symbols no size.
    if (symbol != nullptr && symbol->range.size() == 0 && symbol->range.start == range.start) {
      return {symbol->name, range};
    }
    return {range.start == binary_.entry ? "_start" : "", range};
  }

  // The gap between functions that holds the address, from the last known start in it.
  [[nodiscard]] AddressRange stretch_without_cfi(Address address) const {
    const auto next =
        std::ranges::upper_bound(binary_.functions, address, {}, &AddressRange::start);
    AddressRange range = binary_.code;
    if (next != binary_.functions.end()) range.end = next->start;
    if (next != binary_.functions.begin()) range.start = std::prev(next)->end;
    if (const Symbol* symbol = symbols_.preceding(address))
      range.start = std::max(range.start, symbol->range.end);
    if (binary_.entry <= address) range.start = std::max(range.start, binary_.entry);
    return range;
  }

  [[nodiscard]] Function describe(const Symbol& symbol) const {
    const bool native = binary_.kind == ocaml::Kind::kNative;
    const auto parts = native ? ocaml::demangle(symbol.name, units_) : std::nullopt;
    const auto start = find_line(symbol.range.start);
    Function function;
    if (parts ||
        (symbol.name.empty() && binary_.frame_tables.call_range().contains(symbol.range.start))) {
      function = {name_ocaml_function(binary_, symbol.range, parts, start), Role::kOCaml};
    } else {
      function = {{demangle_cxx(symbol.name), start ? start->file : ""},
                  role_of(symbol.name, native)};
    }
    if (function.source.name.empty()) {
      function.source.name = fmt::format("{}+{:#x}", file_name_, symbol.range.start - base_);
    }
    return function;
  }

  const Binary& binary_;
  std::string file_name_;
  Address base_;
  int own_file_;
  std::optional<ElfFile> elf_;
  std::optional<CodeImage> code_;
  DebugFile debug_;
  const Symbols& symbols_;
  ocaml::Units units_;
  std::map<Address, Function> functions_;
};

}  // namespace

Namer make_namer(const Binary& binary, std::string file_name, int own_file, Fd debug_file,
                 bool wants_lines) {
  return [namer = std::make_shared<FileNamer>(binary, std::move(file_name), own_file,
                                              std::move(debug_file), wants_lines)](
             Address address, std::optional<std::uint32_t> word) {
    return namer->locate(address, word);
  };
}

}  // namespace ocs
